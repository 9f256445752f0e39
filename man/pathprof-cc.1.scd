pathprof-cc(1)

# NAME

pathprof-cc - run GCC, Clang or rustc with a profile

# SYNOPSIS

*pathprof cc* *--mark* _compiler_ [_argument_...]

*pathprof cc* *--deps* _compiler_ [_argument_...]

*pathprof cc* *--profile* [_weight_,]_file_... [*--without* _change_]... [*--trust-dependences*] _compiler_ [_argument_...]

*RUSTC_WRAPPER=pathprof PATHPROF_CC=*'_options_' *cargo* [_argument_...]

# DESCRIPTION

A prefix for a C, C++, Fortran or Rust compiler, like *ccache*(1). It asks the
compiler what it is, adds the options that this compiler needs, and runs it.
_compiler_ is GCC 12 or later, Clang, or *rustc* 1.63 or later; any other is
refused. It may follow *ccache*, *sccache*, *buildcache*, *distcc* or *icecc*.
For GCC and Clang the added options come first, so yours overrule them.
_builds.md_ of the manual has recipes for CMake, Meson, Autotools, Cargo and Go.

Runs that make no code from those languages pass through unchanged:
preprocessing, assembling, and questions such as *--version*.

Whatever keeps *cc* from doing as it was asked gets a message: a source in
another language, one that is compiled without optimization, or a profile that
does not fit. Under *make*, *ninja* and similar tools, each kind of message is
printed once in a build. The tests of *configure* scripts, CMake and Meson get
none, nor does a run whose output is _/dev/null_.

GCC 12 to 16 also get a plugin, which marks their basic blocks, gives each its
count, forms superblocks, and mends what *pathprof-stalls*(1) lists. A profile of
a build without marks gives counts by source line instead. So does one that
another major version of GCC marked, with a warning.

*cc* builds the plugin when a GCC first needs it, and again after an update of
that GCC or of pathprof. That takes some seconds, and needs a C++ compiler and
the plugin headers: *gcc-*_N_*-plugin-dev* on Debian and Ubuntu, and
*gcc-plugin-devel* on Fedora and RHEL. If the plugin cannot be had, *cc* names
the cause and the remedy. *--mark* and *--profile* then go on without it, and
*--deps* and *--trust-dependences* fail.

# OPTIONS

*--mark*
	Build a program that will be profiled. Adds *-g*; for Clang
	*-fdebug-info-for-profiling*, and from version 19 pseudo-probes; and for GCC
	the plugin, which writes the marks to the debug section _.debug_pathprof_ and
	leaves the machine code unchanged.
	With *-flto*, the link writes the marks, so it needs *--mark* too.
	A link gets *-Wl,--build-id*, unless it is partial.

*--deps*
	Build a program for *pathprof-deps*(1), from C, C++ or Fortran, with GCC's
	plugin. Use it for linking too, which adds the run-time
	library; without that, the linker reports an undefined reference to
	*pathprof_work*.

*--profile* [_weight_,]_file_
	Optimize with _file_, the result of *pathprof export --format json*. Give an
	absolute path, because builds change their folder. Options that gather or read
	another profile, such as *--coverage*, are refused.

	It may be repeated, and a folder stands for its _\*.json_ files. The profiles
	are added up, each multiplied by its _weight_, such as *3* or *0.25*.

	The source tree may have moved since it was profiled. A file is found by the
	end of its path or, after a rename, by the functions that it defines: more
	than half of those that were sampled.

	With marks, each sampled function gets its counts and the optimizations of
	*-fprofile-use*. A function that has changed, been renamed or moved is matched
	with its old counts block by block, or else by its lines. A file says so if
	1% or more of the profile's weight is lost all the same.
	*-fopt-info-ipa-all* tells what was done, and why.
	*-fplugin-arg-pathprof-growth=*_percent_ limits what superblocks add to a
	function: the default is 200, and 0 forms none. With *-g* the new build has
	marks too.

	The plugin also prefetches for the loads that stall, and replaces the branches
	that are a coin toss with conditional moves, except under *-fsanitize* and
	*-ftrapv*. *-fopt-info* names each change, and *-fopt-info-missed* says why
	one was not made. _stalls.md_ of the manual has the rules.

	Otherwise the profile is converted for the compiler's version, and passed
	with *-fauto-profile* or *-fprofile-sample-use*. Clang also gets it when it
	links with *-flto*, and compiles with the options in _clang.md_ of the manual.
	From version 19 it matches changed and renamed functions itself.
	Static functions of one name each get their own counts. For that, a command
	with several sources may be run once for each, and then once to link. Side
	files, such as those of *-MD*, *-MJ* and *-save-temps*, keep their usual
	names. Dumps and reports that are named after the object may get others.

	If GCC built the profiled program and Clang compiles, or the reverse, only
	lines whose blocks all ran equally often get counts, and *cc* says so.

	A source file that the profile does not know gets no counts from functions
	of other files, such as *main*. *cc* says that the profile is another
	program's after linking one that has next to none of the profiled code, or on
	compiling a CMake project that has none of the profiled files. That is no
	failure, since one build often makes several programs. A link that takes
	static libraries is not checked if it strips or uses *-flto*.

	Some valid counts crash GCC. After its report, *cc* says so and compiles the
	file again: without superblocks, or for counts by line with
	*-fno-tree-loop-if-convert*, which avoids a known crash of GCC 12.2. Failing
	that, it leaves out the profile.

	If _file_ has loops from *pathprof-deps*(1), GCC prints a note for each inner
	loop that was independent there but is not vectorized: because the compiler
	cannot rule out a dependence or, in a loop with 1% of the run, for any
	reason. There are no notes with *-flto*. _file_ may also be the output of
	*pathprof loops --json*.

*--without* *prefetch*|*branch-free*
	With *--profile*, leave out this change. It may be repeated. Clang gets no
	prefetches anyway; for it, *branch-free* stands for the option that keeps the
	conditional moves of a source with a coin toss.

*--trust-dependences*
	Mark those loops as independent, as *\#pragma GCC ivdep* would. *An input
	that adds a dependence may then give wrong results.* Loops of a changed file
	are not marked; nor those that hold other loops, need a clause for a variable
	in memory, or read or overwrite what the same iteration wrote.
	It needs GCC's plugin.

# RUST

Cargo's *RUSTC_WRAPPER* takes no arguments, so set it to *pathprof* and put the
options in *PATHPROF_CC*. A script that runs *pathprof cc* with its own arguments
serves too. *--deps* and *--trust-dependences* are refused.

Both builds need options of rustc that may be unstable, and *cc* names them once
in a build. It sets *RUSTC_BOOTSTRAP* for them, but not so that a crate can use
unstable features or a build script can see it. The added options come last,
because Cargo passes its defaults as options: *--mark* never strips.

Build scripts, procedural macros, crates without optimization and questions pass
through. Only Cargo's *rustc -vV* gets one more line, by which Cargo keeps these
builds apart from plain ones.

# FILES

_$XDG_CACHE_HOME/pathprof/cc_, by default _~/.cache/pathprof/cc_
	Converted profiles, named by a hash of the profile, the compiler's version
	and pathprof itself. Parallel builds share them. Beyond 256 MB the least
	recently used go, unless they were used in the last ten minutes. The folder
	may be deleted between builds.

_$XDG_CACHE_HOME/pathprof/plugins_
	A folder of under 2 MB for each GCC and each release of pathprof, unless the
	installation has that plugin in _lib/pathprof/plugins_. *cc* deletes none; you
	may, between builds. After a failed compilation the folder has _build.log_,
	and the next attempt waits for ten minutes or until that file is deleted.

_$XDG_CACHE_HOME/pathprof/compilers_, _$XDG_CACHE_HOME/pathprof/notices_
	What each compiler said of itself, unless it is a script or a launcher; and
	which messages each build has printed. They stay under 5 MB.

_$TMPDIR/pathprof-cache-UID_
	Holds all of these instead if the cache cannot be written, belongs to another user
	or is open to all. It must be the user's own, and closed to others.

# ENVIRONMENT

*PATHPROF_CC*
	The options of *cc*, quoted as for a shell, when *pathprof* is run with
	rustc's command line in place of a command. Another wrapper may follow them.

*PATHPROF_CC_NESTED*
	Set for the compilers that *cc* runs for its own purposes. Should one be a
	wrapper that calls *cc* again, that call adds no options.

# EXIT STATUS

That of the compiler. Otherwise 1 if the profile cannot be used or a plugin that
is needed cannot be had, 2 on wrong use, and 127 if the compiler is not found.

# EXAMPLES

```
make CC="pathprof cc --mark gcc"
pathprof record -- ./app typical-input
pathprof export --all --format json -o app.json
make clean
make CC="pathprof cc --profile $PWD/app.json gcc"
```

With CMake 3.21 or later, and with *--mark* in the same way:

```
launcher="pathprof;cc;--profile;$PWD/app.json"
cmake -B out -DCMAKE_BUILD_TYPE=Release \\
    -DCMAKE_C_COMPILER_LAUNCHER="$launcher" \\
    -DCMAKE_CXX_COMPILER_LAUNCHER="$launcher" \\
    -DCMAKE_C_LINKER_LAUNCHER="$launcher" \\
    -DCMAKE_CXX_LINKER_LAUNCHER="$launcher"
```

With Cargo:

```
RUSTC_WRAPPER=pathprof PATHPROF_CC="--profile '$PWD/app.json'" \\
    cargo build --release
```

# CAVEATS

Except for Cargo, build tools do not know that objects depend on the profile.
Clean the build when the profile changes.

Counts by line have no checksum. Unless the compiler matches them, an edit inside
a function shifts the counts below it, without a message.

Loads and coin tosses are found by their line in their function, also with marks.
An edit that shifts that line loses them, without a message.

valgrind may report the reads that lead to a prefetch, which can pass the end of
an array within its page. Use *--without prefetch* for it.

A new version of rustc changes the names of all functions, and so needs a new
recording.

# SEE ALSO

*pathprof*(1), *pathprof-check*(1), *pathprof-export*(1), *pathprof-optimize*(1),
*pathprof-record*(1), *pathprof-stalls*(1), *pathprof-superblocks*(1)
