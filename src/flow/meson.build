sources += files('build.c', 'own_folder.c', 'own_key.c', 'replay.c', 'results.c', 'image.c', 'image_skopeo.c', 'image_unpack.c')
subdir('durable')
subdir('fleet')
subdir('pool')
