pathprof-optimize(1)

# NAME

pathprof-optimize - profile a program, try ways to build it, and keep those that are faster

# SYNOPSIS

*pathprof optimize* *--build* _COMMAND_ *--run* _COMMAND_ [_OPTION_...]

# DESCRIPTION

Builds and records a C, C++ or Fortran program in copies of the current folder.
It then tries these steps in turn, each on top of those that were kept:

. the profile, as *pathprof cc --profile* applies it;
. prefetching, if a load stalls and the compiler is GCC with its plugin;
. branch-free code, if a branch is a coin toss;
. link-time optimization;
. an order of functions, by a linker script;
. BOLT, if *llvm-bolt* or *llvm-bolt-*_N_ is in *PATH*.

A step is kept only if the program builds, its code changes, its results are the
same, and it is at least 1% faster, beyond the noise. The copies, the comparison
of results and the speed test are those of *pathprof-parallelize*(1). Later steps
have the profile even if it was not faster by itself.

It prints a table of the steps, and the line that builds the faster program in a
clean tree. It changes no source or build file, and leaves one folder.
_optimize.md_ of the manual is the guide.

# OPTIONS

*--build* _COMMAND_
	A shell command that builds the program from clean, with optimization, and
	does not strip it. It must find GCC or Clang in *PATH*. With CMake or Meson it
	must also configure.

*--run* _COMMAND_
	A shell command that gives the program a second or more of typical work, and
	prints a result. It runs in the copy, with no standard input, and must name
	the program by a relative path.

*--tolerance* _ERROR_
	Let numbers with a point or an exponent differ by this much of their size,
	such as *1e-9*. The default is 0.

*-o*, *--output* _NAME_
	The folder to leave in the current one. The name may have no */* or *:*, and
	the default is _pathprof-optimized_. A folder that exists is refused, unless
	*optimize* made it.

# FILES

_NAME/build_
	The build line, as a script.

_NAME/bin/with_
	Runs a command with wrappers of the compilers first in *PATH*. They add the
	options that were kept.

_NAME/profile.json_
	The profile, with mode 0600.

_NAME/order.ld_, _NAME/bolt.fdata_
	The order of functions, and BOLT's profile, if those steps were kept.

_NAME/table.txt_
	The table that was printed.

# ENVIRONMENT

*TMPDIR*
	Where the copies go. The folder may hold up to 8 GiB in 500,000 files.

# EXIT STATUS

0 on success, even if nothing was faster; 1 on failure; 2 on wrong use.

# EXAMPLES

```
pathprof optimize --build 'make -j4' --run './app typical-input'
./pathprof-optimized/build
```

# CAVEATS

One command both trains and judges, so other work may gain less. Use an idle
machine.

It records with the source *lookahead*, or with *stop* where that does not work.
It never uses *lbr*, which tells nothing of loads.

If a run rewrites a file that the build made, the next run lacks that file.

# SEE ALSO

*pathprof*(1), *pathprof-cc*(1), *pathprof-parallelize*(1), *pathprof-stalls*(1)
