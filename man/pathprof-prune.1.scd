pathprof-prune(1)

# NAME

pathprof-prune - roll up old recordings, and remove the oldest

# SYNOPSIS

*pathprof prune* [_OPTION_...]

# DESCRIPTION

Does to any database what the daemon does to its own. It replaces the recordings
of one host, source and weighting with their sum, a *roll-up*:

- those of an hour, one hour after it ends;
- those of a day, two days after it ends;
- those of a week, fourteen days after it ends.

Periods are in UTC, and weeks begin on Monday. Totals stay exact, and partial
paths are sampled down to what one query reads. What is lost for good is the
choice of a shorter time with *--since* and *--until*. Complete runs of the
*exact* source are never rolled up.

The runs of *pathprof-deps*(1) are not rolled up, and no dependence is forgotten
while its verdict stays. *--max-age* removes the loops of a source file only once
a later version of it has been profiled, and runs that still lack slices.
*--max-size* lets loops have half of the size, and removes all the runs of one
version of a file together.

Nothing is removed without *--max-age* or *--max-size*. The database may be in
use, and a kill at any moment leaves it whole. Each removal and each roll-up is
logged, with its reason.

A wrong date removes nothing. An age is the time that the database
has seen pass, by the uptime of the host that writes it. That leaves out the time
that the host was off, that a file spent between hosts, or that came before an
import or an upgrade. *prune* says when the date would have it do more.

# OPTIONS

*--db* _FILE_
	The database. The default is _./pathprof.db_.

*--max-age* _DURATION_
	Remove the recordings that are older, such as *12h* or *30d*. No
	roll-up is then made of a period longer than a quarter of this.

*--max-size* _SIZE_
	If the database and its log are larger, such as *500M* or *2G*, remove
	the oldest recordings until they need four fifths of it. The least is *1M*.

*--sum-hosts*
	Roll up different hosts together. The host of such a roll-up is \*. These
	sums are due by the date, so a wrong one can make them early. They keep
	every total.

*--trust-clock*
	Also take ages from the date and the time of day. If those are wrong, history
	is lost.

# EXIT STATUS

0 on success; 1 on failure; 2 on wrong use.

# EXAMPLES

	pathprof prune --db fleet.db --sum-hosts --max-age 90d

# SEE ALSO

*pathprof*(1), *pathprof-merge*(1), *pathprof-status*(1)
