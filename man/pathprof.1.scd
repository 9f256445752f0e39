pathprof(1)

# NAME

pathprof - find the hot paths of running programs

# SYNOPSIS

*pathprof* _COMMAND_ [_OPTION_...]

# DESCRIPTION

*pathprof* samples the branches of unmodified programs into a database, and
estimates from them which long paths through the code are hot. It needs no
branch hardware.

An _edge_ is one outcome of a conditional branch, an indirect jump or an
indirect call. A _path_ is edges that one thread ran in a row; it may go round
loops and through calls.

Commands that read or write profiles take *--db* _FILE_, and add to that file.
Queries take *--json*. Results go to standard output, and progress and errors
to standard error. Each command has *--help* and a page of its own.

An option that takes one value is refused if it is given twice, and so is one
that the other options would leave without effect.

# COMMANDS

*pathprof-doctor*(1)
	Shows which sources work on this machine.

*pathprof-record*(1)
	Samples a command or a running process.

*pathprof-import*(1)
	Adds branch stacks that *perf* recorded.

*pathprof-status*(1)
	Shows what a database holds, and what was lost.

*pathprof-branches*(1)
	Lists the taken branches that were observed.

*pathprof-paths*(1)
	Lists the hot paths.

*pathprof-superblocks*(1)
	Forms superblocks from the hot paths.

*pathprof-stalls*(1)
	Lists the loads that stall, and the branches that history does not predict.

*pathprof-report*(1)
	Writes one HTML page of the hot paths, branches and loops.

*pathprof-export*(1)
	Writes a module's profile for a compiler or a viewer.

*pathprof-cc*(1)
	Runs a compiler with a profile.

*pathprof-optimize*(1)
	Profiles a program, tries ways to build it, and keeps those that are faster.

*pathprof-check*(1)
	Shows whether a profile is good enough, and what a build received of it.

*pathprof-deps*(1)
	Runs an instrumented program, and stores its loops' dependences.

*pathprof-loops*(1)
	Shows which loops could run in parallel, and what stops the others.

*pathprof-parallelize*(1)
	Prints a patch of OpenMP directives.

*pathprof-diff*(1)
	Shows how hot paths moved between two databases, times or builds.

*pathprof-merge*(1)
	Adds databases together.

*pathprof-prune*(1)
	Rolls up old recordings, and removes the oldest.

*pathprof-accuracy*(1)
	Scores an estimate against an exact profile.

*pathprof-simulate*(1)
	Samples an exact profile as hardware would.

# FILES

_./pathprof.db_
	The default database.

_/var/lib/pathprof/pathprof.db_
	The one that queries read if there is no _./pathprof.db_.

# EXIT STATUS

0 on success, 1 on failure, 2 on wrong use. *record* and *deps* pass on their
command's.

# EXAMPLES

```
pathprof record -- xz -k big.tar
pathprof paths
```

# SEE ALSO

*pathprofd*(8), *pathprof-time*(7)
