pathprof-import(1)

# NAME

pathprof-import - add the branch stacks that perf recorded to the database

# SYNOPSIS

*pathprof import* [*--db* _FILE_] [*--binary* _ELF_]... (_FILE_ | *-*)

# DESCRIPTION

Reads a perf.data file, in file or pipe mode and compressed or not, or the text
of *perf script* with the field *brstack*. *-* is standard input.

Paths need the code that ran. Each recorded file is looked for among the
*--binary* options, at its recorded path, and in perf's cache _~/.debug_. Its
build id must agree. Where the recording has none, its branches must fit the
code. For a file that is not found, the taken branches are kept, as offsets in
that file, and a message names it.

An import adds everything or nothing. A file that was cut short gives its whole
records, with a message. The same samples are never counted twice: a second
import replaces the first if it gives more edges, as when a missing file is
supplied, and otherwise changes nothing. Nor does the *--dump* of a recording
count beside that recording.

When reading a pipe, the first Ctrl-C is left to the writer, and all that it
wrote is kept.

# OPTIONS

*--db* _FILE_
	The database, which is created if need be. The default is _./pathprof.db_.

*--binary* _ELF_
	A recorded program or library. It stands for the mapping with its build
	id. Where the recording has no build id, it stands for the mapping with its
	base name, or else for the main program, if the branches fit its code. A
	file that matches nothing is an error. May be repeated.

# EXIT STATUS

0 if the database holds the samples, 1 if the input is unusable or has no
branch to keep, 2 on wrong use.

# EXAMPLES

	perf record -j any,u -e br_inst_retired.near_taken:u -- ./server++
pathprof import perf.data

	perf script -F pid,brstack --show-mmap-events |++
pathprof import --binary build/server -

# SEE ALSO

*pathprof*(1), *pathprof-record*(1), *pathprof-status*(1), *perf-record*(1),
*perf-script*(1)
