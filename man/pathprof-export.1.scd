pathprof-export(1)

# NAME

pathprof-export - write a profile for a compiler, or for other tools

# SYNOPSIS

*pathprof export* (*--binary* _ELF_... | *--all*) *--format* _FORMAT_ *-o* _FILE_ [_OPTION_...]

*pathprof export* *--from* [_WEIGHT_,]_JSON_... [*--binary* _ELF_...] *--format* _FORMAT_ *-o* _FILE_

# DESCRIPTION

Writes the counts of programs and libraries. The same profile gives the same
bytes, and an export is never empty.

*json* keeps each module apart, and *gcc*, *llvm*, *pprof* and *order* add them up.
*bolt* and *propeller* hold addresses, and so take one build of one module.

# FORMATS

*json*
	All that the other formats need, the hot paths, the stalls, and the loops that
	*pathprof-deps*(1) profiled in the same sources, as
	_schemas/profile.schema.json_ describes. *pathprof-cc*(1) takes it.

*gcc*
	For *gcc -fauto-profile*=_FILE_. The program must have been built with *-g*.

*llvm*
	For *clang -fprofile-sample-use*=_FILE_. The program must have been built
	with *-g*, and should have been with *-fdebug-info-for-profiling*.

*bolt*
	For *llvm-bolt -pa -p* _FILE_. It needs no symbols.

*propeller*
	Block order and cloned paths for *-fbasic-block-sections=list=*_FILE_ of
	Clang 19 or later. It needs the program itself, built by the same Clang with
	*-fbasic-block-address-map*. Versions 2 to 5 of that map are read, which
	Clang 19 to 23 write.

*pprof*
	For *pprof*, profile stores and *go build -pgo*. The value *executions* counts
	lines, and *samples*, which Go reads, counts calls.

*order*
	A linker script that puts up to 4,000 sampled functions together, each near
	its commonest caller. Compile with *-ffunction-sections*, and link with
	*-Wl,-T,*_FILE_. The profiled program must have been built with *-g*.

# OPTIONS

*--binary* _ELF_
	A program or library, or its separate debug file. It may be repeated.
	*pathprof-paths*(1) lists the other ways to name it. With *--from* it is a
	file, and adds source lines to the profile of a stripped program.

*--all*
	Every module that was sampled. A message names those that have only
	addresses, or are left out, for lack of debug information. *--binary* then
	supplies a file that has moved, or a debug file.

*--from* [_WEIGHT_,]_JSON_
	Read a JSON profile instead of a database. It may be repeated. A folder
	stands for its _\*.json_ files, and *-* is standard input. A weight, such as
	*3* or *0.25*, multiplies the counts.

*--format* _FORMAT_
	One of the above.

*--gcc-version* _VERSION_
	The version of the GCC that will read a *gcc* export. The default is that of
	the *gcc* in *PATH*.

*-o*, *--output* _FILE_
	Replaced at once, or not at all. *-* is standard output. An ELF file or a
	database is refused.

*--raw*
	Has no effect, because counts are always as they were observed.

*--force*
	Write the profile even if it has too few samples to help a compiler.

*--low-memory*
	Estimate the paths of a JSON profile from a quarter as many samples, in
	about 20 MB. Branch and line counts still rest on every sample. It goes with
	*json* and *propeller*, and not with *--from*.

*--db* _FILE_
	The database. Without this option it is _./pathprof.db_ or, if there is
	none, _/var/lib/pathprof/pathprof.db_.

*--since* _TIME_, *--until* _TIME_
	Use only the recordings that reach into these times, such as *2h* (ago),
	*14:30* or *2027-03-01*. See *pathprof-time*(7).

*--source* _NAME_, *--weighting* *time*|*count*
	Use only the recordings of this source or weighting. One of the two is
	needed if the database holds both weightings.

# EXIT STATUS

0 on success. 1 on failure, which includes too few samples, the wrong build, and no
debug information where the format needs it. 2 on wrong use.

# EXAMPLES

On a server that runs a stripped program, and then on the build host:

```
pathprof export --binary /opt/app --format json -o app.json
pathprof export --from app.json --binary app.debug \\
    --format llvm -o app.prof
```

One profile for a whole build, in which the last release counts half:

```
pathprof export --all --format json -o today.json
pathprof export --from today.json --from 0.5,last.json \\
    --format json -o build.json
```

# SEE ALSO

*pathprof*(1), *pathprof-cc*(1), *pathprof-record*(1)
