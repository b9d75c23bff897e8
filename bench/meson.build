executable('time-commands', 'time_commands.c', c_args: warnings)
executable('hand-over', 'hand_over.c', c_args: warnings)
executable('time-network', 'time_network.c', c_args: warnings)
executable('time-verify', 'time_verify.c', 'sample.c', c_args: warnings, dependencies: runtime)
executable('fill-fleet', 'fill_fleet.c', c_args: warnings, dependencies: core)
executable('fill-log', 'fill_log.c', 'sample.c', c_args: warnings, dependencies: runtime)
if wasmtime_version != ''
  executable('wasm-plain', 'wasm_plain.c', c_args: c_args, dependencies: wasmtime,
    link_args: '-Wl,-rpath,$ORIGIN')
endif
