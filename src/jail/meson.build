sources += files(
  'bare.c',
  'browser.c',
  'calls.c',
  'calls_@0@.c'.format(cpu),
  'census.c',
  'cgroup.c',
  'claim.c',
  'control.c',
  'decoys.c',
  'devices.c',
  'disguise.c',
  'disks.c',
  'filter.c',
  'filter_run.c',
  'filter_tiers.c',
  'jail.c',
  'landlock.c',
  'layout.c',
  'layout_find.c',
  'partition.c',
  'places.c',
  'places_display.c',
  'places_image.c',
  'profile.c',
  'refusal.c',
  'scratch.c',
  'throttle.c',
  'topology.c',
)

# Set-up runs on a stack of its own in the Supervisor's memory, which a sanitizer cannot follow.
# The empty header only makes the image wait for init, and be assembled again when that changes.
init_stamp = custom_target(input: init_program, output: 'init_stamp.h', command: ['touch', '@OUTPUT@'])
setup_lib = static_library('joulebox-setup', 'init_image.S', 'setup.c', 'setup_help.c',
  'setup_network.c', 'setup_root.c', init_stamp,
  c_args: c_args + ['-fno-sanitize=all', '-DJB_INIT_PATH="@0@"'.format(init_program.full_path())],
  dependencies: core,
)
