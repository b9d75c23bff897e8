sources += files(
  'audit.c',
  'book_enter.c',
  'book_open.c',
  'book_seal.c',
  'crew.c',
  'files.c',
  'output.c',
  'roll.c',
  'slurm.c',
  'slurm_tools.c',
  'task.c',
  'terms.c',
)
