/* The table. docs/unikernel.md lists the same calls, and a test holds the two together. */
#include "engine/unikernel/calls.h"

/* clang-format off */
#define N { JB_UK_NUMBER, 0 }
#define FD { JB_UK_FD, 0 }
#define AT { JB_UK_FOLDER, 0 }
#define TEXT { JB_UK_TEXT, 0 }
#define PATH { JB_UK_PATH, 0 }
#define NAME { JB_UK_NAME, 0 }
#define IN(size) { JB_UK_IN, size }
#define OUT(size) { JB_UK_OUT, size }
#define BYTES_IN { JB_UK_IN_ARRAY, 1 }, N
#define BYTES_OUT { JB_UK_OUT_ARRAY, 1 }, N
#define ARRAY_OUT(size) { JB_UK_OUT_ARRAY, size }, N
#define VECTOR_IN { JB_UK_IN_VECTOR, 0 }, N
#define VECTOR_OUT { JB_UK_OUT_VECTOR, 0 }, N
#define SIZED_OUT { JB_UK_OUT_SIZED, 0 }, OWN
#define OWN { JB_UK_UNUSED, 0 } /* none, or one that the handler checks itself */

/* The sizes of the kernel's structures. */
enum {
    LONG = 8, SIGSET = 8, TIMEZONE = 8, EPOLL_EVENT = 12, TIME = 16, RLIMIT = 16,
    TWO_TIMES = 32, TMS = 32, SYSINFO = 112, STATFS = 120, SIGINFO = 128, STAT = 144, RUSAGE = 144,
    UTSNAME = 390,
};

const jb_uk_call jb_uk_calls[JB_UK_NUMBERS] = {
    /* Memory */
    [SYS_brk]               = { jb_uk_call_memory, { OWN } },
    [SYS_mmap]              = { jb_uk_call_memory, { OWN } },
    [SYS_munmap]            = { jb_uk_call_memory, { OWN } },
    [SYS_mprotect]          = { jb_uk_call_memory, { OWN } },
    [SYS_mremap]            = { jb_uk_call_memory, { OWN } },
    [SYS_madvise]           = { jb_uk_call_memory, { OWN, N, N } },
    [SYS_msync]             = { jb_uk_call_memory, { OWN, N, N } },

    /* Descriptors */
    [SYS_read]              = { jb_uk_pass, { FD, BYTES_OUT } },
    [SYS_write]             = { jb_uk_pass, { FD, BYTES_IN } },
    [SYS_pread64]           = { jb_uk_pass, { FD, BYTES_OUT, N } },
    [SYS_pwrite64]          = { jb_uk_pass, { FD, BYTES_IN, N } },
    [SYS_readv]             = { jb_uk_pass, { FD, VECTOR_OUT } },
    [SYS_writev]            = { jb_uk_pass, { FD, VECTOR_IN } },
    [SYS_sendfile]          = { jb_uk_pass, { FD, FD, OUT(LONG), N } },
    [SYS_lseek]             = { jb_uk_pass, { FD, N, N } },
    [SYS_close]             = { jb_uk_call_close, { FD } },
    [SYS_dup]               = { jb_uk_pass_new, { FD } },
    [SYS_dup2]              = { jb_uk_call_dup_to, { FD, N } },
    [SYS_dup3]              = { jb_uk_call_dup_to, { FD, N, N } },
    [SYS_pipe]              = { jb_uk_call_pipe, { OWN } },
    [SYS_pipe2]             = { jb_uk_call_pipe, { OWN, N } },
    [SYS_fcntl]             = { jb_uk_call_fcntl, { OWN } },
    [SYS_ioctl]             = { jb_uk_call_ioctl, { OWN } },
    [SYS_flock]             = { jb_uk_pass, { FD, N } },
    [SYS_fsync]             = { jb_uk_pass, { FD } },
    [SYS_fdatasync]         = { jb_uk_pass, { FD } },
    [SYS_sync]              = { jb_uk_pass, { OWN } },
    [SYS_fallocate]         = { jb_uk_pass, { FD, N, N, N } },
    [SYS_ftruncate]         = { jb_uk_pass, { FD, N } },
    [SYS_fstat]             = { jb_uk_pass, { FD, OUT(STAT) } },
    [SYS_fstatfs]           = { jb_uk_pass, { FD, OUT(STATFS) } },
    [SYS_fchmod]            = { jb_uk_pass, { FD, N } },
    [SYS_fchown]            = { jb_uk_pass, { FD, N, N } },
    [SYS_fchdir]            = { jb_uk_pass, { FD } },
    [SYS_getdents64]        = { jb_uk_pass, { FD, BYTES_OUT } },

    /* Paths. The handlers of open and stat look at what they found. */
    [SYS_open]              = { jb_uk_call_open, { TEXT, N, N } },
    [SYS_creat]             = { jb_uk_call_open, { TEXT, N } },
    [SYS_openat]            = { jb_uk_call_open, { AT, TEXT, N, N } },
    [SYS_stat]              = { jb_uk_call_stat, { TEXT, OWN } },
    [SYS_lstat]             = { jb_uk_call_stat, { TEXT, OWN } },
    [SYS_newfstatat]        = { jb_uk_call_stat, { AT, TEXT, OWN, N } },
    [SYS_statfs]            = { jb_uk_pass, { PATH, OUT(STATFS) } },
    [SYS_access]            = { jb_uk_pass, { PATH, N } },
    [SYS_faccessat]         = { jb_uk_pass, { AT, PATH, N } },
    [SYS_faccessat2]        = { jb_uk_pass, { AT, PATH, N, N } },
    [SYS_readlink]          = { jb_uk_call_readlink, { TEXT, BYTES_OUT } },
    [SYS_readlinkat]        = { jb_uk_call_readlink, { AT, TEXT, BYTES_OUT } },
    [SYS_getcwd]            = { jb_uk_pass, { BYTES_OUT } },
    [SYS_chdir]             = { jb_uk_pass, { PATH } },
    [SYS_umask]             = { jb_uk_pass, { N } },
    [SYS_mkdir]             = { jb_uk_pass, { TEXT, N } },
    [SYS_mkdirat]           = { jb_uk_pass, { AT, TEXT, N } },
    [SYS_mknod]             = { jb_uk_pass, { TEXT, N, N } },
    [SYS_mknodat]           = { jb_uk_pass, { AT, TEXT, N, N } },
    [SYS_rmdir]             = { jb_uk_pass, { NAME } },
    [SYS_unlink]            = { jb_uk_pass, { NAME } },
    [SYS_unlinkat]          = { jb_uk_pass, { AT, NAME, N } },
    [SYS_rename]            = { jb_uk_pass, { NAME, NAME } },
    [SYS_renameat]          = { jb_uk_pass, { AT, NAME, AT, NAME } },
    [SYS_renameat2]         = { jb_uk_pass, { AT, NAME, AT, NAME, N } },
    [SYS_link]              = { jb_uk_pass, { NAME, TEXT } },
    [SYS_linkat]            = { jb_uk_pass, { AT, PATH, AT, TEXT, N } },
    [SYS_symlink]           = { jb_uk_pass, { TEXT, TEXT } },
    [SYS_symlinkat]         = { jb_uk_pass, { TEXT, AT, TEXT } },
    [SYS_truncate]          = { jb_uk_pass, { PATH, N } },
    [SYS_chmod]             = { jb_uk_pass, { PATH, N } },
    [SYS_fchmodat]          = { jb_uk_pass, { AT, PATH, N } },
    [SYS_chown]             = { jb_uk_pass, { PATH, N, N } },
    [SYS_lchown]            = { jb_uk_pass, { NAME, N, N } },
    [SYS_fchownat]          = { jb_uk_pass, { AT, PATH, N, N, N } },
    [SYS_utimensat]         = { jb_uk_pass, { AT, PATH, IN(TWO_TIMES), N } },

    /* Waiting */
    [SYS_poll]              = { jb_uk_call_poll, { OWN, N, N } },
    [SYS_ppoll]             = { jb_uk_call_poll, { OWN, N, OUT(TIME), IN(SIGSET), N } },
    [SYS_select]            = { jb_uk_call_select, { OWN, OWN, OWN, OWN, OUT(TIME) } },
    [SYS_pselect6]          = { jb_uk_call_select, { OWN, OWN, OWN, OWN, OUT(TIME), OWN } },
    [SYS_epoll_create1]     = { jb_uk_pass_new, { N } },
    [SYS_epoll_ctl]         = { jb_uk_pass, { FD, N, FD, IN(EPOLL_EVENT) } },
    [SYS_epoll_wait]        = { jb_uk_pass, { FD, ARRAY_OUT(EPOLL_EVENT), N } },
    [SYS_epoll_pwait]       = { jb_uk_pass, { FD, ARRAY_OUT(EPOLL_EVENT), N, IN(SIGSET), N } },
    [SYS_futex]             = { jb_uk_call_futex, { OWN } },
    [SYS_sched_yield]       = { jb_uk_pass, { OWN } },

    /* Time and randomness */
    [SYS_clock_gettime]     = { jb_uk_pass, { N, OUT(TIME) } },
    [SYS_clock_getres]      = { jb_uk_pass, { N, OUT(TIME) } },
    [SYS_gettimeofday]      = { jb_uk_pass, { OUT(TIME), OUT(TIMEZONE) } },
    [SYS_time]              = { jb_uk_pass, { OUT(LONG) } },
    [SYS_times]             = { jb_uk_pass, { OUT(TMS) } },
    [SYS_nanosleep]         = { jb_uk_pass, { IN(TIME), OUT(TIME) } },
    [SYS_clock_nanosleep]   = { jb_uk_pass, { N, N, IN(TIME), OUT(TIME) } },
    [SYS_alarm]             = { jb_uk_pass, { N } },
    [SYS_setitimer]         = { jb_uk_pass, { N, IN(TWO_TIMES), OUT(TWO_TIMES) } },
    [SYS_getrandom]         = { jb_uk_pass, { BYTES_OUT, N } },

    /* Sockets */
    [SYS_socket]            = { jb_uk_call_socket, { N, N, N } },
    [SYS_connect]           = { jb_uk_pass, { FD, BYTES_IN } },
    [SYS_bind]              = { jb_uk_pass, { FD, BYTES_IN } },
    [SYS_listen]            = { jb_uk_pass, { FD, N } },
    [SYS_accept]            = { jb_uk_pass_new, { FD, SIZED_OUT } },
    [SYS_accept4]           = { jb_uk_pass_new, { FD, SIZED_OUT, N } },
    [SYS_shutdown]          = { jb_uk_pass, { FD, N } },
    [SYS_getsockname]       = { jb_uk_pass, { FD, SIZED_OUT } },
    [SYS_getpeername]       = { jb_uk_pass, { FD, SIZED_OUT } },
    [SYS_getsockopt]        = { jb_uk_call_option, { FD, N, N, SIZED_OUT } },
    [SYS_setsockopt]        = { jb_uk_call_option, { FD, N, N, BYTES_IN } },
    [SYS_sendto]            = { jb_uk_pass, { FD, BYTES_IN, N, BYTES_IN } },
    [SYS_recvfrom]          = { jb_uk_pass, { FD, BYTES_OUT, N, SIZED_OUT } },
    [SYS_sendmsg]           = { jb_uk_call_message, { FD, OWN, N } },
    [SYS_recvmsg]           = { jb_uk_call_message, { FD, OWN, N } },
    [SYS_sendmmsg]          = { jb_uk_call_messages, { FD, OWN, N, N } },

    /* Signals */
    [SYS_rt_sigaction]      = { jb_uk_call_action, { N, OWN, OWN, N } },
    [SYS_rt_sigprocmask]    = { jb_uk_pass, { N, IN(SIGSET), OUT(SIGSET), N } },
    [SYS_rt_sigpending]     = { jb_uk_pass, { BYTES_OUT } },
    [SYS_rt_sigsuspend]     = { jb_uk_pass, { BYTES_IN } },
    [SYS_rt_sigtimedwait]   = { jb_uk_pass, { IN(SIGSET), OUT(SIGINFO), IN(TIME), N } },
    [SYS_rt_sigreturn]      = { jb_uk_call_return, { OWN } },
    [SYS_pause]             = { jb_uk_pass, { OWN } },
    [SYS_kill]              = { jb_uk_call_kill, { N, N } },
    [SYS_tkill]             = { jb_uk_call_kill, { N, N } },
    [SYS_tgkill]            = { jb_uk_call_kill, { N, N, N } },

    /* The process */
    [SYS_exit]              = { jb_uk_call_exit, { N } },
    [SYS_exit_group]        = { jb_uk_pass, { N } },
    [SYS_arch_prctl]        = { jb_uk_call_arch, { OWN } },
    [SYS_set_tid_address]   = { jb_uk_call_own_id, { OWN } },
    [SYS_getpid]            = { jb_uk_call_own_id, { OWN } },
    [SYS_gettid]            = { jb_uk_call_own_id, { OWN } },
    [SYS_getppid]           = { jb_uk_pass, { OWN } },
    [SYS_getpgrp]           = { jb_uk_pass, { OWN } },
    [SYS_getpgid]           = { jb_uk_pass, { N } },
    [SYS_setpgid]           = { jb_uk_pass, { N, N } },
    [SYS_wait4]             = { jb_uk_call_no_child, { OWN } },
    [SYS_getuid]            = { jb_uk_pass, { OWN } },
    [SYS_geteuid]           = { jb_uk_pass, { OWN } },
    [SYS_getgid]            = { jb_uk_pass, { OWN } },
    [SYS_getegid]           = { jb_uk_pass, { OWN } },
    [SYS_setuid]            = { jb_uk_pass, { N } },
    [SYS_setgid]            = { jb_uk_pass, { N } },
    [SYS_getgroups]         = { jb_uk_call_groups, { N, OWN } },
    [SYS_uname]             = { jb_uk_pass, { OUT(UTSNAME) } },
    [SYS_sysinfo]           = { jb_uk_pass, { OUT(SYSINFO) } },
    [SYS_getrusage]         = { jb_uk_pass, { N, OUT(RUSAGE) } },
    [SYS_getrlimit]         = { jb_uk_call_limit, { N, OUT(RLIMIT) } },
    [SYS_prlimit64]         = { jb_uk_call_limit, { OWN, N, OWN, OUT(RLIMIT) } },
    [SYS_sched_getaffinity] = { jb_uk_call_affinity, { OWN } },

    /* Only an escape explains these (§7.5). The jail sees each without its arguments, and ends the
     * run as it does at S2. */
    [SYS_init_module]       = { jb_uk_pass, { OWN } },
    [SYS_finit_module]      = { jb_uk_pass, { OWN } },
    [SYS_delete_module]     = { jb_uk_pass, { OWN } },
    [SYS_kexec_load]        = { jb_uk_pass, { OWN } },
    [SYS_kexec_file_load]   = { jb_uk_pass, { OWN } },
};
/* clang-format on */
