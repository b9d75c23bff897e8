# The library finds the program by this path from its own folder, so that an installation can move.
lib_to_bin = run_command('realpath', '--no-symlinks', '--canonicalize-missing',
  '--relative-to', get_option('prefix') / get_option('libdir'),
  get_option('prefix') / get_option('bindir'), check: true).stdout().strip()

api_sources = files('common.c', 'request.c', 'run.c', 'spawn.c', 'tee.c', 'verify.c',
  '../host/file.c', '../host/memory_file.c', '../host/tee_policy.c')
api_args = ['-DJB_LIB_TO_BIN="@0@"'.format(lib_to_bin)]
api_exports = meson.current_source_dir() / 'exports.map'
