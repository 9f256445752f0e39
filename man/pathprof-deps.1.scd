pathprof-deps(1)

# NAME

pathprof-deps - run an instrumented program, and store its loops' dependences

# SYNOPSIS

*pathprof deps* [_OPTION_...] *--* _COMMAND_...

*pathprof deps --plan* _FILE_ *--slices* _N_ [_OPTION_...] *--* _COMMAND_...

*pathprof deps --plan* _FILE_ *--list*

*pathprof deps --plan* _FILE_ *--slice* _N_ [*--db* _FILE_] *--* _COMMAND_...

# DESCRIPTION

Runs _COMMAND_, and adds what its loops did to the database, for
*pathprof-loops*(1) and *pathprof-parallelize*(1). The program must have been
compiled and linked with *pathprof cc --deps*. _COMMAND_ may also be a script or
a test suite: every instrumented process that it starts is profiled, until
_COMMAND_ ends.

_COMMAND_ gets the streams, and signals are passed on to it. What was seen is
stored however it ends: by *exit*, *abort*, a crash or a kill. Runs add up, and a
dependence seen once stays until its source file changes. So run several inputs,
small ones that take the same ways through the code as the real ones.

# OPTIONS

*--db* _FILE_
	The database to add to. The default is _./pathprof.db_.

*--loop* _FILE_:_LINE_
	Watch only the loop whose keyword is on that line, which is faster. _FILE_
	is a file, or the end of the path under which it was compiled. May be
	repeated.

*--hot*
	Watch only the loops that matter by the samples that *pathprof-record*(1)
	put into the same database, of an ordinary build with *-g*. They are those
	around 1% of the samples or more, and those around calls that lead to such
	code. Calls are sought by name, in the source files that samples or earlier
	runs tell of.

*--exhaustive*
	Keep watching a loop that can no longer be parallel, to get all its
	dependences, their full counts, and the clauses for its other variables.

*--tracker* *tags*|*hash*
	*tags*, the default, keeps the latest dependence of each statement in shadow
	memory. *hash* keeps the complete graph, slowly. Their verdicts are the same.

*-q*, *--quiet*
	Print only problems.

# SLICES

A slice checks only some of the program's accesses, so several can run at once.
_COMMAND_ first runs once without checks, with the streams, to plan the slices. It
then runs again for each slice, so *whatever it does, it does several times*, and
at the same time.

Every run must do the same, so their addresses are not randomized. A slice has
diverged if it ends in another way, runs other code, or runs any loop for
another number of iterations. Nothing is then stored.

*-j*, *--jobs* _N_
	Run _N_ slices at a time, up to 64. The longest start first. Their output is
	discarded. They read the same standard input as the first run, unless that
	was a terminal.

*--slices* _N_
	Make up to _N_ slices. The default is the number of jobs. More of them
	need less memory each, and more time in all.

*--plan* _FILE_
	With *--slices*: only run _COMMAND_ once and write the plan, as
	_schemas/slices.schema.json_ describes. It holds the other options, and suits
	any machine that has the same build, input and version of *pathprof*.

*--list*
	Print a line for each slice of the plan, beginning with its number.

*--slice* _N_
	Run this slice of the plan, with the streams, and store it. The loops appear
	once one database holds all the slices, perhaps through
	*pathprof-merge*(1). A slice that runs twice counts once.

# ENVIRONMENT

*TMPDIR*
	Where the processes keep their findings during the run, in sparse files.

# EXIT STATUS

That of _COMMAND_; if a signal ended it, *pathprof* ends by the same signal. If it
succeeded, 1 when no instrumented code ran, no loop matches *--loop*, a slice
diverged or the database cannot be written. 2 on wrong use; 126 or 127 if
_COMMAND_ cannot be run or is not found.

# EXAMPLES

```
make CC="pathprof cc --deps gcc"
pathprof deps -- ./app small.input
pathprof loops
```

Spread the slices over machines:

```
pathprof deps --plan plan.json --slices 8 -- ./app input
pathprof deps --plan plan.json --slice $N --db slice$N.db -- ./app input
pathprof merge -o pathprof.db slice*.db
```

# SEE ALSO

*pathprof*(1), *pathprof-cc*(1), *pathprof-loops*(1), *pathprof-parallelize*(1)
