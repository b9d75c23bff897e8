project('joulebox', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'b_pie=true'],
)

cc = meson.get_compiler('c')
cpu = host_machine.cpu_family()
assert(cpu in ['x86_64', 'aarch64'], 'joulebox builds for x86-64 and aarch64')

add_project_arguments(
  '-D_GNU_SOURCE', '-DJB_VERSION="@0@"'.format(meson.project_version()), language: 'c')
warnings = ['-Wconversion', '-Wshadow', '-Wvla', '-Wformat=2', '-Wswitch-enum', '-Wmissing-prototypes']
sanitized = get_option('b_sanitize') != 'none'
hardening = ['-fstack-protector-strong', '-fstack-clash-protection',
  cpu == 'x86_64' ? '-fcf-protection' : '-mbranch-protection=standard']
if not sanitized and get_option('optimization') != '0'
  fortify = cc.compiles('long f(char *p) { return __builtin_dynamic_object_size(p, 0); }',
    args: '-Werror=implicit-function-declaration') ? 3 : 2
  hardening += ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=@0@'.format(fortify)]
endif

sodium = dependency('libsodium')

# The official BLAKE3 code: the system's library, else the C sources inside Debian's Rust package.
blake3 = dependency('libblake3', required: false)
blake3_archives = []
if not blake3.found()
  blake3_dir = run_command('scripts/find-blake3', check: true).stdout().strip()
  blake3_sources = []
  foreach name : ['blake3.c', 'blake3_dispatch.c', 'blake3_portable.c']
    blake3_sources += blake3_dir / name
  endforeach
  if cpu == 'x86_64'
    foreach simd : ['sse2', 'sse41', 'avx2', 'avx512']
      blake3_sources += blake3_dir / 'blake3_@0@_x86-64_unix.S'.format(simd)
    endforeach
  else
    blake3_sources += blake3_dir / 'blake3_neon.c'
  endif
  blake3_archives += static_library('blake3', blake3_sources, c_args: hardening + ['-O3', '-w'])
  blake3 = declare_dependency(
    link_with: blake3_archives,
    include_directories: include_directories(blake3_dir, is_system: true),
  )
endif

subdir('src')

link_args = ['-Wl,-z,relro', '-Wl,-z,now', '-Wl,-z,noexecstack']
# How each program that joulebox starts is built and installed.
helper = {'pie': true, 'install': true, 'install_dir': 'libexec/joulebox'}
dynamic_helper = helper + {'c_args': c_args, 'link_args': link_args}

# Static programs name their archives, since Meson would add the shared libsodium to any that it
# linked itself.
static_pie = ['-static-pie', '-Wno-unused-command-line-argument']
static_libraries = ['-pthread']
foreach name, found : {'blake3': blake3, 'sodium': sodium}
  if found.type_name() == 'pkgconfig'
    static_libraries += ['-L' + found.get_variable('libdir'), '-l' + name]
  endif
endforeach
libc_probe = 'int main(void) { return 0; }'
libc_probing = {'args': ['-fPIE'] + static_pie, 'name': 'static glibc'}
has_static_libc = cc.links(libc_probe, kwargs: libc_probing)
probe = 'int sodium_init(void); int main(void) { return sodium_init(); }'
probing = {'args': ['-fPIE'] + static_pie + static_libraries, 'name': 'static glibc and libsodium'}
has_archives = cc.links(probe, kwargs: probing)
# With a run path in LDFLAGS, a static PIE links and then crashes as it starts.
if meson.can_run_host_binaries()
  has_static_libc = has_static_libc and cc.run(libc_probe, kwargs: libc_probing).returncode() == 0
  has_archives = has_archives and cc.run(probe, kwargs: probing).returncode() == 0
endif
if not has_archives
  warning('without the static glibc and libsodium, tier S5 and what else needs them is not built')
endif
headers = core.partial_dependency(compile_args: true, includes: true)
runtime_archives = [runtime_lib, setup_lib, core_lib] + blake3_archives
static_runtime = []
foreach archive : runtime_archives
  static_runtime += archive.full_path()
endforeach
static_runtime += static_libraries

shared_program = {'c_args': c_args, 'dependencies': runtime, 'link_args': link_args, 'pie': true}
program = shared_program
if not sanitized and get_option('static').require(has_archives,
    error_message: 'it needs the static libraries of glibc and libsodium').allowed()
  lean = ['-Wl,--gc-sections']
  # The linker does not check that a static glibc can apply them.
  if cc.has_link_argument('-Wl,-z,pack-relative-relocs') and cc.has_header_symbol('elf.h', 'DT_RELR')
    lean += '-Wl,-z,pack-relative-relocs'
  endif
  # glibc has the linker warn of each function that would load a library.
  strict = get_option('werror') ? ['-Wl,--fatal-warnings'] : []
  program += {
    'dependencies': headers,
    'link_args': link_args + lean + strict + static_pie + static_runtime,
    'link_depends': runtime_archives,
  }
endif
joulebox = executable('joulebox', 'src/cli/main.c', install: true, kwargs: program)
# The twin into which a test can preload a library. It is never installed.
executable('joulebox-shared', 'src/cli/main.c', kwargs: shared_program)

subdir('src/api')
libjoulebox = shared_library('joulebox', api_sources,
  c_args: c_args + api_args,
  include_directories: 'include',
  dependencies: [core, cc.find_library('dl', required: false)],
  gnu_symbol_visibility: 'hidden',
  link_args: link_args + ['-Wl,--version-script=' + api_exports, '-Wl,--gc-sections'],
  link_depends: api_exports,
  version: meson.project_version(),
  soversion: 0,
  install: true,
)
programs = [joulebox, libjoulebox]
install_headers('include/joulebox/joulebox.h', subdir: 'joulebox')
import('pkgconfig').generate(
  name: 'joulebox',
  description: 'Runs programs confined, and verifies the evidence',
  libraries: ['-L${libdir}', '-ljoulebox'],
)

programs += executable('joulebox-lookup', 'src/lookup/main.c',
  dependencies: runtime, kwargs: dynamic_helper)

subdir('src/tls')
programs += executable('joulebox-tls', 'src/tls/main.c', dependencies: tls, kwargs: dynamic_helper)

subdir('src/service')
subdir('src/kv')
programs += executable('joulebox-kv', 'src/kv/main.c', dependencies: kv, kwargs: dynamic_helper)

subdir('src/tee')
programs += executable('joulebox-tee', tee_program,
  dependencies: [tee, confine], kwargs: dynamic_helper)
# The tests' twin, which also pins the roots of a fake vendor. It is never installed.
executable('joulebox-tee-rigged', tee_program, 'tests/unit/support/rigged_roots.c',
  c_args: c_args,
  dependencies: [tee, confine],
)

subdir('src/device')
programs += executable('joulebox-devices', 'src/device/main.c',
  dependencies: device, kwargs: dynamic_helper)

subdir('src/holder')
foreach name, parts : holder_programs
  programs += executable(name, parts[0], dependencies: parts[1], kwargs: dynamic_helper)
endforeach

programs += executable('joulebox-sensor', 'src/meter/publisher.c',
  dependencies: runtime, kwargs: dynamic_helper)

# The tests' twin of the program, in which stand-ins pass for hardware. It is never installed.
executable('joulebox-rigged', 'src/cli/main.c', 'tests/unit/support/rigged.c',
  'tests/unit/support/rigged_hardware.c',
  c_args: c_args,
  dependencies: runtime,
)

# Seals a made-up run at S6 or S7, with a test in the place of the hardware. It is never installed.
executable('joulebox-witnessed', 'tests/unit/support/witnessed.c', 'tests/unit/support/confidential.c',
  c_args: c_args,
  dependencies: runtime,
)

subdir('src/engine/wasm')
install_headers('guest/joulebox_guest.h', subdir: 'joulebox')
if wasmtime_version != ''
  # The engine finds its library beside itself. One that the system has is linked, not copied.
  wasmtime_library = wasmtime_prefix / 'lib/libwasmtime.so'
  wasmtime_is_ours = wasmtime_prefix.endswith('joulebox/wasmtime-@0@-@1@'.format(wasmtime_version, cpu))
  libwasmtime = custom_target('libwasmtime.so',
    input: wasmtime_library,
    output: 'libwasmtime.so',
    command: ['cp', '--reflink=auto', '@INPUT@', '@OUTPUT@'],
    build_by_default: true,
    install: wasmtime_is_ours,
    install_dir: 'libexec/joulebox',
  )
  if wasmtime_is_ours
    install_data(wasmtime_prefix / 'LICENSE', rename: 'libwasmtime.LICENSE', install_dir: 'libexec/joulebox')
  else
    install_symlink('libwasmtime.so', pointing_to: wasmtime_library, install_dir: 'libexec/joulebox')
  endif
  programs += [libwasmtime, executable('joulebox-wasm', wasm_sources,
    dependencies: [exchange, wasmtime], kwargs: dynamic_helper)]
endif

subdir('src/engine/microvm')
subdir('src/agent')
# Both are static, since neither the jail nor a guest need have a library; so neither is sanitised.
if cpu == 'x86_64' and has_archives and not sanitized
  archives = [agent_lib, microvm_lib] + runtime_archives
  static_args = static_pie + [agent_lib.full_path(), microvm_lib.full_path()] + static_runtime
  foreach name, main : {'vm': 'src/engine/microvm/main.c', 'agent': 'src/agent/main.c'}
    programs += executable('joulebox-' + name, main,
      c_args: c_args,
      dependencies: headers,
      link_args: link_args + static_args + (name == 'agent' ? ['-s'] : []),
      link_depends: archives,
      kwargs: helper,
    )
  endforeach
  # The tests' twin, which gets its reports from a fake vendor. It is never installed.
  executable('joulebox-agent-rigged', 'src/agent/main.c',
    'tests/unit/support/rigged_tsm.c', 'tests/unit/support/fake_tsm.c',
    c_args: c_args,
    dependencies: headers,
    link_args: link_args + static_args + ['-s'],
    link_depends: archives,
    pie: true,
  )
endif

if cpu == 'x86_64'
  subdir('src/engine/unikernel')
endif
if cpu == 'x86_64' and has_static_libc
  programs += executable('joulebox-unikernel', unikernel_sources,
    c_args: c_args + ['-fno-sanitize=all'],
    include_directories: src,
    link_args: link_args + static_pie + ['-fno-sanitize=all'],
    override_options: ['b_coverage=false'],
    kwargs: helper,
  )
endif

programs += executable('joulebox-inference', 'src/inference/main.c',
  dependencies: service, kwargs: dynamic_helper)

# Twins in which a test can make any one allocation fail. They are never installed.
if not sanitized
  starving = '-Wl,--wrap=jb_arena_raw,--wrap=jb_arena_array,--wrap=jb_arena_grow,' + \
    '--wrap=jb_arena_text,--wrap=jb_arena_format'
  starved = static_library('starved', 'tests/unit/support/starved.c', c_args: c_args, dependencies: core)
  twins = holder_programs + {
    'joulebox': ['src/cli/main.c', runtime],
    'joulebox-devices': ['src/device/main.c', device],
    'joulebox-inference': ['src/inference/main.c', service],
    'joulebox-kv': ['src/kv/main.c', kv],
    'joulebox-tee': [[tee_program, 'tests/unit/support/rigged_roots.c'], [tee, confine]],
    'joulebox-tls': ['src/tls/main.c', tls],
  }
  if wasmtime_version != ''
    twins += {'joulebox-wasm': [wasm_sources, [exchange, wasmtime]]}
  endif
  foreach name, parts : twins
    executable(name + '-starved', parts[0],
      c_args: c_args, dependencies: parts[1], link_whole: starved, link_args: starving)
  endforeach
  if cpu == 'x86_64' and has_archives
    # The static C library has a malloc too, and the first one counts.
    executable('joulebox-vm-starved', 'src/engine/microvm/main.c', 'tests/unit/support/starved.c',
      c_args: c_args,
      dependencies: core.partial_dependency(compile_args: true, includes: true),
      link_args: [starving, '-Wl,-z,muldefs'] + static_args,
      link_depends: archives,
      pie: true,
    )
  endif
endif

subdir('src/conformance')
programs += executable('joulebox-conformance', 'src/conformance/main.c',
  dependencies: conformance, kwargs: dynamic_helper)
if has_static_libc
  programs += executable('joulebox-subject', 'src/conformance/subject.c',
    c_args: c_args + ['-fno-sanitize=all'],
    link_args: link_args + static_pie + ['-fno-sanitize=all', '-s'],
    override_options: ['b_coverage=false'],
    kwargs: helper,
  )
endif
subdir('packaging')
alias_target('programs', programs)

subdir('bench')
subdir('tests/library')

cmocka = dependency('cmocka', required: false)
if cmocka.found() and dependency('jansson', required: false).found()
  subdir('tests/unit')
endif
