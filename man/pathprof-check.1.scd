pathprof-check(1)

# NAME

pathprof-check - show whether a profile is good enough, and what a build received of it

# SYNOPSIS

*pathprof check* *--profile* _FILE_... [*--min-applied* _PERCENT_] [*--json*] [_ELF_...]

# DESCRIPTION

Says whether a JSON profile has enough samples for a compiler and, if not, about
how much longer to record. It has enough if at most 5% of the branches that ran
were seen fewer than 10 times, which is estimated. An exact profile always has.

Each _ELF_ is a program or shared library that was built through
*pathprof cc --profile*.
For these, the command also gives the share of the profile's weight
that they received, and the hot functions that they missed, each with its reason.
Modules of the profile that no _ELF_ is a build of, such as the C library, do
not count. A build that was made without the profile, or with another, has
received nothing.

The figures come from receipts that the compilations left in the files. They are
estimates for counts by line, where edits inside a function are not seen, and for
the changed functions that Clang matched. The output says how much is assumed.

# OPTIONS

*--profile* _FILE_
	A result of *pathprof export --format json*, or a folder of them. It may be
	repeated, and is given as to *pathprof-cc*(1). A build knows each file by
	its bytes, so keep a copy of one that the daemon rewrites.

*--min-applied* _PERCENT_
	Fail if the builds received less than this.

*--json*
	Print JSON, as in _schemas/check.schema.json_.

# EXIT STATUS

0 on success, also if the profile is not good enough. 1 if the builds received
less than *--min-applied*, or on failure. 2 on wrong use.

# EXAMPLES

```
pathprof check --profile app.json
pathprof check --profile app.json --min-applied 90 ./app lib/*.so
```

# SEE ALSO

*pathprof*(1), *pathprof-cc*(1), *pathprof-export*(1), *pathprof-report*(1)
