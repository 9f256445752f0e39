pathprof-status(1)

# NAME

pathprof-status - show what a database holds, and what was lost or cut short

# SYNOPSIS

*pathprof status* [_OPTION_...]

# DESCRIPTION

Prints the size of the database, its samples and edges, the CPU time that the
programs used and the share of it that sampling took. With the
*lookahead* source, two more lines may follow:

*Held back*
	Time that the overhead allowed, but that sampling left unused. The program
	could afford faster ticks, but they interrupt the machine's other tasks too.
	It has fewer samples for that, and each weighs more, so weights stay true. A
	higher overhead, or a longer recording, gives more.

*Other tasks*
	The time that ticks took from all tasks that were not profiled. Nothing else
	is recorded of them.

Then it lists:

*Recordings*
	When each began, its source and its weighting. The text has the last ten.

*Modules*
	Each program and library, with its share of the edges and the start of its
	build id. Each weighting has a list of its own.

*Why samples ended*
	What stopped the samples that were kept. Those that end early say less
	about long paths. Under each reason stand the three instructions at which
	most of them ended, with their functions and lines; *--json* has up to 100
	in all. A rare one may be counted too low, since each commit keeps only its
	64 commonest.

*Lost samples*
	Samples that gave nothing, by cause. The other queries know nothing of the
	code in which these fell.

*Cut short*
	Damage that is not counted in samples.

*Runs that profiled loops*
	The latest runs of *pathprof-deps*(1), and every run that still lacks slices,
	with their numbers. The options below do not select among them.

If *pathprofd*(8) has used the database, the report begins with its health:
whether it runs, its targets, its measured overhead, its losses and any problem.
There, *Held back* is the part of the budget that has lately gone unused, with
its reason: the other tasks, or the limit on the daemon's own CPU time.

A list with nothing in it is left out. If the database holds no edge, the
report says why.

# OPTIONS

*--db* _FILE_
	The database. Without this option it is _./pathprof.db_ or, if there is
	none, _/var/lib/pathprof/pathprof.db_.

*--since* _TIME_, *--until* _TIME_
	Use only the recordings that reach into these times, such as *2h* (ago),
	*14:30* or *2027-03-01*. See *pathprof-time*(7).

*--source* _NAME_, *--weighting* *time*|*count*
	Report only on the recordings of this source or weighting.

*--json*
	Print the document that _schemas/status.schema.json_ describes.

# EXIT STATUS

0 on success, even if the profile is empty; 1 if the database cannot be read or
no recording matches the options; 2 on wrong use.

# EXAMPLES

	pathprof status --json | jq .lost_by

# SEE ALSO

*pathprof*(1), *pathprof-record*(1), *pathprof-paths*(1)
