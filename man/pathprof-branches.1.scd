pathprof-branches(1)

# NAME

pathprof-branches - list the taken branches that were observed

# SYNOPSIS

*pathprof branches* [_OPTION_...]

# DESCRIPTION

Lists the taken branches of a profile, with its calls, returns and jumps,
heaviest first.

*seen* (*count* in JSON) is how often the samples showed the branch. Its weight
is the number of executions that those observations stand for, and *share* is
that weight over the weight of all taken branches. The sampling period varies,
so a branch may rank above one that was seen more often.

Where the hardware tells, a branch also shows how often it was mispredicted when
taken. The kind *unknown* is for branches that *pathprof-import*(1) kept without
their code; in a file that it lacked, their addresses are offsets.

# OPTIONS

*--binary* _ELF_
	Keep the branches that have both ends in this program or library.
	*pathprof-paths*(1) lists the ways to name it.

*--top* _N_
	List the _N_ heaviest. The default is 20, or all with *--json*.

*--db* _FILE_
	The database. Without this option it is _./pathprof.db_ or, if there is
	none, _/var/lib/pathprof/pathprof.db_.

*--since* _TIME_, *--until* _TIME_
	Use only the recordings that reach into these times, such as *2h* (ago),
	*14:30* or *2027-03-01*. See *pathprof-time*(7).

*--source* _NAME_, *--weighting* *time*|*count*
	Use only the recordings of this source or weighting. One of the two is
	needed if the database holds both weightings.

*--json*
	Print the document that _schemas/branches.schema.json_ describes.

# EXIT STATUS

0 on success; 1 on failure, or if there is no branch to list; 2 on wrong use.

# EXAMPLES

	pathprof branches --binary ./server --top 50

# SEE ALSO

*pathprof*(1), *pathprof-paths*(1), *pathprof-stalls*(1), *pathprof-status*(1)
