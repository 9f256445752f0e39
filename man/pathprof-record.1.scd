pathprof-record(1)

# NAME

pathprof-record - sample a program's branches into the database

# SYNOPSIS

*pathprof record* [_OPTION_...] *--* _COMMAND_ [_ARGUMENT_...]

*pathprof record* [_OPTION_...] *--pid* _N_ [*--duration* _TIME_]

# DESCRIPTION

Samples a command or a running process, with all its threads and descendants,
and adds what it finds to the database. The program needs no rebuilding, and may
be stripped. Recording ends when that process does. Samples are committed every
second, so queries can run meanwhile.

A command keeps its standard streams, its environment and its place in job
control. The signals HUP, INT, QUIT, TERM, USR1 and USR2 are passed on to it,
unless they were sent to the whole process group and so have reached it already.
A second process, *pp-signal-probe*, is there to tell which; leave it alone.
After Ctrl-C, what was sampled until then is stored. With *--pid*, those signals
end the recording and leave the process running.

On a terminal, progress is shown in the window's title while a command runs,
and on standard error with *--pid*.

If the database cannot be written, as on a full disk, recording stops with a
message. The command runs on, and what was committed is kept.

# OPTIONS

*--db* _FILE_
	The database, which is created if need be. The default is _./pathprof.db_.

*--source* _NAME_
	*auto*, the default, takes the first of *lbr*, *lookahead* and *stop* that
	works, and says which and why.

	*lbr* samples the processor's own branch stack: Intel LBR, or AMD BRS or
	LbrExtV2. It needs _kernel.perf_event_paranoid_ at most 2, or root.

	*lookahead* runs a BPF program at each tick of a timer on each CPU. The
	thread never stops, and the ticks of other programs are dropped. It needs Linux 6.1 or later, and root, or CAP_BPF and
	CAP_PERFMON.

	*stop* stops a thread briefly with *ptrace*(2), and needs no rights. It
	leaves alone what a stop might harm: threads that work only briefly between
	calls such as *epoll_wait*(2), and processes with a seccomp filter of their own.

	*bts* traces short bursts with Intel's Branch Trace Store. It needs root or
	CAP_PERFMON.

	*exact* records every branch of a command under Valgrind, at a large
	slow-down. It is the reference for *pathprof-accuracy*(1).

	*lbr*, *bts*, and *lookahead* on a counter have so far run only against a
	simulated kernel: check them with *pathprof doctor --self-test*.

*--event* _NAME_
	With *--source lbr* or *lookahead*, the event that triggers a sample:
	*taken-branches*, which is the default of *lbr*; *cpu-clock*, the timer that
	is the default of *lookahead*; a name of libpfm4; or a raw code such as
	*r20c4*. *auto* is the same as no *--event*. The profile is weighted by count
	if the event counts branches, and else by time.

	With *lookahead*, any event but the timer makes the kernel lower
	_kernel.perf_event_max_sample_rate_ for the whole host, until you raise it
	again.

*--overhead* _PERCENT_
	The CPU time to take from the program, from 0.01 to 50. The default is 5.
	It covers the samples and the timer's ticks, but not the recorder's own
	processes, which run beside the program. With *lookahead*, other programs pay
	for the ticks that interrupt them: usually up to a fifth of this, and at
	most two thirds.

*-p*, *--pid* _N_
	Record this process.

*--duration* _TIME_
	With *--pid*, stop after so many seconds, or after a time such as *5m*.

*--dump* _FILE_
	Also write the stacks to _FILE_, as the text of
	*perf script -F brstack --show-mmap-events*, for
	*pathprof-import*(1), llvm-profgen and others.
	With *exact* and no *--period*, that is every taken branch, at about 40
	bytes each.

*--depth* _N_
	With *--dump*, the most taken branches in one stack, up to 4096. Longer
	samples are cut into several. The default is 4096, or 32 with *--period*.

*--period* _N_
	With *--dump* and *--source exact*, write one stack for every _N_ taken
	branches on average, as branch hardware would. The database still gets the
	whole run.

*-q*, *--quiet*
	Print only problems.

# EXIT STATUS

That of the command, which includes dying by the same signal; 127 if it is not
found, and 126 if it cannot be run. 1 if recording could not begin, or if the
command succeeded but the profile could not be stored. 2 on wrong use.

If nothing was sampled, a message names the cause. With *--pid* the status is
then 1. A command's success is still passed on, and it is the queries that fail.

# ENVIRONMENT

*PATHPROF_BPF_LOG*
	If 1, the messages of libbpf and the verifier about a refused BPF program
	are shown.

# EXAMPLES

	pathprof record -- xz -k big.tar

	pathprof record --overhead 1 --pid "$(pgrep -o nginx)" --duration 60

# SEE ALSO

*pathprof*(1), *pathprof-doctor*(1), *pathprof-import*(1),
*pathprof-paths*(1), *pathprof-status*(1)
