pathprof-parallelize(1)

# NAME

pathprof-parallelize - print a patch that adds OpenMP directives to parallel loops

# SYNOPSIS

*pathprof parallelize* [_OPTION_...]

*pathprof parallelize --verify --build* _COMMAND_ *--run* _COMMAND_ [_OPTION_...]

# DESCRIPTION

Prints a patch for *git apply* or *patch -p1*, with paths relative to the current
folder. It edits no file. The patch puts *\#pragma omp parallel for*, or in Fortran
*!$omp parallel do*, with its clauses before each outermost loop that

- *pathprof-loops*(1) calls parallel;
- has 0.5% of the run or more, and runs 20,000 statements or more each time;
- lies in a file below the current folder, in a form that OpenMP accepts.

Standard error names each of them, and says why a large parallel loop was left
alone. Where threads reorder a floating-point sum or product, both that and a
comment in the patch say so.

The directives are right for the inputs that were profiled. Review them. Where a
path repeats the current folder's own, as _src/a.c_ does within _src_, git guesses
wrongly unless it is told *git apply -p1*.

# VERIFYING

With *--verify* the current folder is copied, without _.git_. The unchanged copy
is built and run five times, twice in slow motion by *SIGSTOP* and *SIGCONT*. Each
directive is then added in turn, the largest loop first, and kept only if

- the program builds;
- every run gives the same exit status, standard output, standard error and
  files in the copy, once with more threads than there are cores;
- it is at least 1% faster than with the directives kept so far, beyond the noise.

For that, the two builds run in turns, and a sequential t-test judges the ratios
of their times. A clear case ends after three rounds. A directive that is still
undecided after 30 rounds or 180 seconds is dropped. About one in 20 changes that
do nothing passes by chance.

When a directive is dropped, the loops inside its loop get their turn.

A build folder of CMake or Meson holds absolute paths, so the copy leaves it out,
and *--build* must configure anew. If the current folder is itself one, that is an
error. An absolute link into the current folder is made to point into the copy.

Only timings are left out of the comparison, number by number, and standard error
shows them. A number is a timing if it differs between the runs of the unchanged
program, and also

- rises or falls in proportion to the run's time; or
- is named as a time or a speed by its unit, the words before it, its column's
  title or a heading above it that is indented less.

Any other difference between the first three runs is an error. A result that is
random and is named as a time, such as a simulated "waiting time", passes for a
timing and is not compared. Fix the program's seed, and it is.

A file outside the copy is compared if the *--run* command names it by its absolute
path. No other is seen. Nothing restores such a file between runs, so give a log
that grows a relative path, or send it to _/dev/null_.

# OPTIONS

*--verify*
	Try each directive, as above.

*--build* _COMMAND_
	A shell command that builds the program with *-fopenmp*, without
	*pathprof cc --deps*. It runs in the copy, where all sources are newer than
	their objects, and must keep its files in there.

*--run* _COMMAND_
	A shell command that runs the program in the copy, with no standard input.
	Give it an input that takes a good part of a second or more.

*--tolerance* _ERROR_
	Let numbers with a point or an exponent differ by this much of their size,
	such as *1e-9*. The default is 0.

*--loop* _FILE_:_LINE_[:_COLUMN_]
	Take only this loop, however small it is. May be repeated.

*--db* _FILE_
	The database. Without this option it is _./pathprof.db_ or, if there is
	none, _/var/lib/pathprof/pathprof.db_.

# ENVIRONMENT

*TMPDIR*
	Where the two copies go. The folder may hold up to 8 GiB in 500,000 files.

# EXIT STATUS

0 on success, even if the patch is empty; 1 on failure; 2 on wrong use.

# EXAMPLES

```
pathprof parallelize --verify --build 'make CFLAGS="-O2 -fopenmp"' \\
	--run './app large.input' >openmp.diff
git apply openmp.diff
```

# SEE ALSO

*pathprof*(1), *pathprof-deps*(1), *pathprof-loops*(1), *pathprof-optimize*(1)
