pathprof-superblocks(1)

# NAME

pathprof-superblocks - form superblocks from the hot paths, and list them

# SYNOPSIS

*pathprof superblocks* [_OPTION_...]

# DESCRIPTION

A _superblock_ is a path through one function that is entered only at its first
block. The hot blocks are first divided into disjoint _traces_. Each trace is
then enlarged, round loops and into other traces, while more than 1/16 of the
runs that enter it still follow it. It holds no block more than four times.
From the first block that has another way in, it needs copies of its own.

Where up to six long paths from one head take most of its runs, as the values of
a mode word make them, each of these _modes_ gets a superblock.

The JSON profile of *pathprof-export*(1) holds those of *--growth 500*, and
*pathprof-cc*(1) has GCC form those that pay.

*entries*
	How often its head ran, as a share of the first one's.

*completes*
	The share of the runs that enter it which reach its last block.

*blocks*, *trace*
	Its length, and how much of that is its trace: 0 for a mode other than the
	likeliest.

*rounds*
	The most times that it holds one block: more than 1 if it unrolls or peels a
	loop.

*copied*
	The bytes of code that it needs a copy of.

# OPTIONS

*--binary* _ELF_
	Form them in this program or library only. *pathprof-paths*(1) lists the
	ways to name it.

*--function* _NAME_
	Keep those that have a branch in this function, inlined or not.

*--growth* _PERCENT_
	How much all copies together may add to the code that ran, from 0 to 10000.
	The default is 100. Less than 4 KiB of code counts as 4 KiB. The copies that
	would run most are kept.

*--blocks*
	List the blocks of each: the share of its runs that get so far, whether the
	block is in the trace, its size if it is copied, and its place.

*--top* _N_
	List the _N_ most entered. The default is 20, or all with *--json*.

*--db* _FILE_
	The database. Without this option it is _./pathprof.db_ or, if there is
	none, _/var/lib/pathprof/pathprof.db_.

*--since* _TIME_, *--until* _TIME_, *--source* _NAME_, *--weighting* *time*|*count*
	Choose among the recordings, as for *pathprof-paths*(1).

*--json*
	Print the document that _schemas/superblocks.schema.json_ describes.

# EXIT STATUS

0 on success; 1 on failure, or if there is no superblock; 2 on wrong use.

# EXAMPLES

	pathprof superblocks --binary ./server --function parse --blocks

# SEE ALSO

*pathprof*(1), *pathprof-paths*(1), *pathprof-export*(1), *pathprof-cc*(1)
