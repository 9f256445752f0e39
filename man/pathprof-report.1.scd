pathprof-report(1)

# NAME

pathprof-report - write one HTML page of the hot paths, branches and loops

# SYNOPSIS

*pathprof report* *-o* _FILE_ [_OPTION_...]

# DESCRIPTION

The page is one file, and needs no network. It opens on the hottest paths, the
branches that an edge profile gets wrong, and the loops worth parallelising. A
selected path lights up in the source and in the control-flow graph of each of
its functions. Each loop has its verdict and its dependence graph. In the page,
*?* lists the keys. Its Quality page says whether the samples are good enough for
a compiler, as *pathprof-check*(1) does. Its Stalls page has the lists of
*pathprof-stalls*(1).

The database may hold samples, loops or both. The options that select recordings
and code do not affect the loops.

The page quotes the source around the code that it shows, from files that have
not changed since the recording and that the program's owner could read. It says
which files it withholds, and why. If the database comes from another machine,
name your own copy of the program with *--binary*. Only those who can read both the
database and the quoted files can read the page; to pass it on without source,
use *--no-source*.

Graphviz's *dot* lays out the graphs, and must be installed.

# OPTIONS

*-o*, *--output* _FILE_
	Where to write the page; *-* is standard output.

*--no-source*
	Put no source text in the page. The names of files, functions and variables
	stay.

*--top* _N_
	How many paths, branches and stalls of each kind to show; at most 200. The
	default is 20.

*--binary* _ELF_, *--function* _NAME_, *--scope* _SCOPE_, *--length* _N_, *--method* _METHOD_
	Which paths to show, as in *pathprof-paths*(1). The first three also select
	the branches, and *--binary* the functions.

*--db* _FILE_
	The database. Without this option it is _./pathprof.db_ or, if there is
	none, _/var/lib/pathprof/pathprof.db_.

*--since* _TIME_, *--until* _TIME_, *--source* _NAME_, *--weighting* *time*|*count*
	Which recordings to use, as in *pathprof-paths*(1).

# EXIT STATUS

0 on success; 1 on failure, or if the database is empty; 2 on wrong use.

# EXAMPLES

	pathprof report -o report.html

	pathprof report --function deflate --scope function -o deflate.html

# SEE ALSO

*pathprof*(1), *pathprof-paths*(1), *pathprof-loops*(1), *pathprof-status*(1),
*dot*(1)
