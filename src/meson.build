src = include_directories('.')
c_args = warnings + hardening

# All that a verifier links. It has no I/O, clock or randomness; scripts/check-layers holds that.
core_lib = static_library('joulebox-core',
  'base/arena.c',
  'base/buffer.c',
  'base/capture.c',
  'base/error.c',
  'base/list.c',
  'base/path.c',
  'base/text.c',
  'codec/cbor.c',
  'codec/cose.c',
  'codec/encoding.c',
  'codec/json.c',
  'codec/json_foreign.c',
  'codec/json_parse.c',
  'codec/json_shape.c',
  'codec/json_write.c',
  'codec/pem.c',
  'codec/rfc3339.c',
  'core/address.c',
  'core/anchor.c',
  'core/attestation.c',
  'core/attestation_read.c',
  'core/binding.c',
  'core/build.c',
  'core/build_file.c',
  'core/build_read.c',
  'core/bundle.c',
  'core/claims.c',
  'core/commitment.c',
  'core/dns.c',
  'core/eat.c',
  'core/egress.c',
  'core/endpoint.c',
  'core/exec.c',
  'core/glob.c',
  'core/grants.c',
  'core/grants_read.c',
  'core/hello.c',
  'core/id.c',
  'core/journal.c',
  'core/key.c',
  'core/kv.c',
  'core/locality.c',
  'core/manifest.c',
  'core/manifest_features.c',
  'core/manifest_fields.c',
  'core/manifest_mounts.c',
  'core/manifest_variables.c',
  'core/oci.c',
  'core/origin.c',
  'core/outcome.c',
  'core/pattern.c',
  'core/position.c',
  'core/provenance.c',
  'core/proxy.c',
  'core/receipt.c',
  'core/run_record.c',
  'core/run_unit.c',
  'core/signed.c',
  'core/snapshot.c',
  'core/software_tee.c',
  'core/storage.c',
  'core/tee.c',
  'core/tee_wire.c',
  'core/tee_summary.c',
  'core/terms.c',
  'core/unit.c',
  'core/verify.c',
  'core/within.c',
  'core/within_files.c',
  c_args: c_args,
  dependencies: [sodium, blake3],
)
core = declare_dependency(
  link_with: core_lib, include_directories: src, dependencies: [sodium, blake3])

# Each layer lists its own files.
sources = []
foreach layer : ['init', 'host', 'keys', 'store', 'meter', 'jail', 'broker', 'net', 'admit', 'supervisor', 'visit', 'flow', 'cli', 'mcp']
  subdir(layer)
endforeach
sources += files('engine/microvm/control.c') # the Supervisor reads its messages too
runtime_lib = static_library('joulebox-runtime', sources, c_args: c_args, dependencies: core)
runtime = declare_dependency(
  link_with: [runtime_lib, setup_lib], dependencies: [core, dependency('threads')])
