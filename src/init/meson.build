# The jail's PID 1: a freestanding program that src/jail embeds.
bare = ['-fno-sanitize=all', '-fno-stack-protector', '-U_FORTIFY_SOURCE']
init_program = executable('joulebox-init',
  'command.c', 'main.c', 'memory.c', 'spawn.c', 'targets.c', 'throttle.c', 'trace.c',
  include_directories: src,
  c_args: warnings + hardening + bare + ['-Os', '-ffreestanding', '-fno-asynchronous-unwind-tables',
    '-fvisibility=hidden'],
  link_args: bare + ['-nostdlib', '-static-pie', '-s', '-Wl,-z,noseparate-code,-z,norelro,-z,noexecstack',
    '-Wno-unused-command-line-argument'],
  pie: true,
  override_options: ['b_lto=false', 'b_coverage=false'],
)

# The empty header only makes the image wait for init, and be assembled again when that changes.
init_stamp = custom_target(input: init_program, output: 'init_stamp.h', command: ['sh', '-c',
  'if readelf --relocs "$0" | grep R_; then echo "$2"; exit 1; fi; touch "$1"', '@INPUT@', '@OUTPUT@',
  'nothing relocates init, so none of its data may start as an address'])
