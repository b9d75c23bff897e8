sources += files(
  'archive.c',
  'exec.c',
  'folder.c',
  'life.c',
  'memory.c',
  'process.c',
  'record.c',
  'setting.c',
  'snapshot_take.c',
  'snapshot_walk.c',
  'workspace.c',
)
