pathprof-merge(1)

# NAME

pathprof-merge - add databases together, counting nothing twice

# SYNOPSIS

*pathprof merge* *-o* _OUT_ [_OPTION_...] _DATABASE_...

# DESCRIPTION

Adds the recordings of each _DATABASE_ to _OUT_, which is created with mode 0600
if it is missing. Queries give the same answers whatever the order of the inputs,
and merging an input again changes nothing. An input may be in use: one committed
state of it is read.

If others can read _OUT_ but not an input, they lose that right, and a message
says so. Only a database of *pathprofd*(8) keeps its readers.

A recording that has grown since an earlier merge replaces its earlier state. A
roll-up (see *pathprof-prune*(1)) replaces the recordings that went into it, and
keeps them out from then on.

The runs and slices of *pathprof-deps*(1) are merged too, each once.

Each input is one transaction. One that is missing, damaged or not a database is
named and skipped, and the others are merged. After a kill or a full disk, run the
same command again. The _-wal_, _-shm_, _-journal_ and _-lock_ files of an input go
with it, and may be among the operands. An input of an earlier format is not changed.

# OPTIONS

*-o*, *--output* _OUT_
	The database to add to.

*--since* _TIME_, *--until* _TIME_
	Take only the recordings that reach into these times, each in full. See
	*pathprof-time*(7).

*--source* _NAME_, *--weighting* *time*|*count*
	Take only the recordings of this source or weighting. That leaves out the
	loops, unless the source is *deps*.

# OVERLAPS

A sum cannot be taken apart. If two roll-ups share a recording and neither holds
all of the other, both are kept, but only the one with more edges is counted. The
same goes for a roll-up and a later state of one of its recordings. *merge* and
every query say how many are left out. The overlap ends when a roll-up that holds
both arrives, or when one of them is removed.

Copies of one host's database overlap only if retention took part of a period
between them. Otherwise the cause is pruning a merged database before the hosts'
last windows have reached it.

# EXIT STATUS

0 on success; 1 if an input was skipped or _OUT_ could not be written; 2 on wrong
use.

# EXAMPLES

Take the last three hours from a running daemon:

	pathprof merge -o web1.db --since 3h /var/lib/pathprof/pathprof.db

Add up a fleet:

	find incoming -name '\*.db' -exec pathprof merge -o fleet.db {} +

# SEE ALSO

*pathprof*(1), *pathprof-diff*(1), *pathprof-prune*(1)
