pathprof-doctor(1)

# NAME

pathprof-doctor - show which sources work on this machine

# SYNOPSIS

*pathprof doctor* [*--source* _NAME_ [*--event* _NAME_]] [*--self-test*] [*--json*]

# DESCRIPTION

Opens each source of branch records on a child process of its own, with the
rights of the user who runs it. For each that does not work, it gives the cause
and the remedy. Then it names the one that *pathprof record* will take.

# OPTIONS

*--source* _NAME_
	Try only this source of *pathprof-record*(1).

*--event* _NAME_
	With *--source lbr* or *lookahead*, try it on this event, as *record* would.

*--self-test*
	Record a built-in program, whose paths are known, through each source that
	works, and score the result. It takes about a second for each. A source
	passes if at most 1% of its paths of length 10 never ran, at most 1% of
	its branches do not fit the code, and its top 50 paths reach a coverage of
	0.9 and an overlap of 0.7, as *pathprof-accuracy*(1) defines them. The
	program is written to _$TMPDIR_, which must allow execution.

	*lbr*, *bts*, and *lookahead* on a counter have so far run only against a
	simulated kernel. Run this before you rely on them.

*--json*
	Print the document that _schemas/doctor.schema.json_ describes. For
	*lookahead* it says how many instructions the BPF verifier walked.

# EXIT STATUS

0 if *pathprof record* has a source to take, or the one in *--source* works. 1 if
not, or if a self-test fails. 2 on wrong use.

# EXAMPLES

	sudo pathprof doctor --self-test

	sudo pathprof doctor --self-test --source lookahead --event taken-branches

# SEE ALSO

*pathprof*(1), *pathprof-record*(1)
