pathprof-stalls(1)

# NAME

pathprof-stalls - list the loads that stall, and the branches that history does not predict

# SYNOPSIS

*pathprof stalls* [_OPTION_...]

# DESCRIPTION

Shows where the processor waits, in three lists. With the same profile,
*pathprof-cc*(1) has GCC prefetch for the loads that stall, and replace the
branches that are a coin toss with conditional moves. _stalls.md_ of the manual
has the method and the rules.

Only the sources *lookahead* and *stop* tell of loads and moves, and they watch
one sample in eight for that. A load's time needs a timer. Branches are judged by
the hardware's marks of mispredictions where there are any. Elsewhere a model of
a predictor judges them, which needs samples of more than 32 branches.

# LOADS

Those that reach far and take 0.1% of the time or more, the slowest first.

*time*
	The share of the time of all modules that samples found spent on it.

*spread*
	The longest distance between two of its addresses in a row, as a geometric
	mean over samples.

*stride*
	The bytes by which it usually moves on, if it is strided.

*verdict*
	*strided* if 40% of its runs move on by one distance. Otherwise *scattered* if
	its spread is 3 MiB or more, and an eighth of its runs read memory that their
	sample had not touched. A scattered load *stalls* if it takes 1% of the time,
	and a scattered prefetch is listed as *prefetched*. These need 16 watched
	runs. Any other load is *cached*, or *unknown* if no run was watched.

# BRANCHES

Those with 50 judged runs or more, of which at least 5% were missed. The one with
the most misses is first.

*of misses*
	Its share of the mispredictions of all branches.

*missed*, *taken*
	The shares of its runs that were mispredicted, and that were taken.

*verdict*
	*coin toss* if at least 20% of 200 or more runs were missed, and otherwise
	*predictable*.

# CONDITIONAL MOVES

Those seen 50 times or more, the commonest first. Other instructions that turn a
comparison into a value count as moves.

*seen*
	Its runs in watched samples.

*missed*, *verdict*
	What they would be for a branch in its place.

*outcome*
	How often its comparison found equal, or less.

# OPTIONS

*--binary* _ELF_
	Keep the instructions of this program or library. *pathprof-paths*(1) lists
	the ways to name it.

*--top* _N_
	Show the first _N_ of each list. The default is 10, or all with *--json*.

*--db* _FILE_
	The database. Without this option it is _./pathprof.db_ or, if there is
	none, _/var/lib/pathprof/pathprof.db_.

*--since* _TIME_, *--until* _TIME_, *--source* _NAME_, *--weighting* *time*|*count*
	Choose among the recordings, as for *pathprof-paths*(1).

*--json*
	Print the document that _schemas/stalls.schema.json_ describes.

# EXIT STATUS

0 on success, even if the lists are empty; 1 on failure; 2 on wrong use.

# EXAMPLES

	pathprof stalls --binary ./server

# SEE ALSO

*pathprof*(1), *pathprof-branches*(1), *pathprof-cc*(1), *pathprof-optimize*(1)
