configure_file(
  input: 'joulebox-sensor.service.in',
  output: 'joulebox-sensor.service',
  configuration: { 'LIBEXEC': get_option('prefix') / 'libexec/joulebox' },
  install_dir: 'lib/systemd/system',
)
install_data('joulebox-sensor.conf', install_dir: 'lib/sysusers.d')

# Not in /etc/apparmor.d, where a parser older than version 4 would fail on it at each boot.
configure_file(
  input: 'apparmor.in',
  output: 'joulebox',
  configuration: { 'BINDIR': get_option('prefix') / get_option('bindir') },
  install_dir: 'share/joulebox/apparmor',
)

# Debian's zsh looks in one folder under /usr and in another under /usr/local.
zsh_folder = get_option('prefix') == '/usr' ? 'vendor-completions' : 'site-functions'
if meson.can_run_host_binaries() and not sanitized
  programs += custom_target('manual',
    output: ['man1', 'joulebox.bash', '_joulebox', 'joulebox.fish'],
    command: [find_program('generate.py'), joulebox, '@OUTDIR@'],
    env: { 'PYTHONDONTWRITEBYTECODE': '1' },
    depend_files: files('manual/commands.py', 'manual/completions.py', 'manual/man.py'),
    depends: programs, # some commands' help is printed by a helper program
    install: true,
    install_dir: [
      'share/man',
      'share/bash-completion/completions',
      'share/zsh' / zsh_folder,
      'share/fish/vendor_completions.d',
    ],
  )
endif
