vector_files = []
foreach name : [
  'access', 'builds', 'bundles', 'canonical', 'durable', 'fleets', 'grants', 'journals',
  'manifests', 'pools', 'preimages', 'programs', 'receipts', 'tiers',
]
  vector_files += files('../../conformance/@0@.json'.format(name))
endforeach

conformance_lib = static_library('joulebox-conformance',
  'live.c',
  'pack.c',
  'rig.c',
  'scratch.c',
  'trial.c',
  'vector.c',
  'vector_chains.c',
  'vector_decisions.c',
  'vector_durable.c',
  'vector_evidence.c',
  'vector_flows.c',
  'vector_forms.c',
  custom_target(input: vector_files, output: 'built_in.c', capture: true,
    command: [find_program('embed'), '@INPUT@']),
  c_args: c_args,
  dependencies: core,
)
conformance = declare_dependency(link_with: conformance_lib, dependencies: runtime)
