pathprof.conf(5)

# NAME

pathprof.conf - what pathprofd profiles, and where it keeps the results

# DESCRIPTION

_/etc/pathprof/pathprof.conf_ is UTF-8 text with one _KEY_ *=* _VALUE_ on each
line, and no sections. A *:* may stand for the *=*. *#* or *;* begins a comment,
at the start of a line or after a space. Quotes round a value keep such
characters in it.

A _TIME_ is a number and one of *ms*, *s*, *min*, *h*, *d* and *w*. A _SIZE_ is
a number and one of *K*, *M*, *G* and *T*, which are powers of 1,024.

*pathprofd --check-config* names the line of each mistake. *systemctl reload
pathprofd* applies a change to anything but *database*.

# TARGETS

These keys may be repeated, for up to 256 targets.
In a _PATTERN_, *\**, *?* and *[...]* work as in the shell. A thread that
several targets name is sampled once.

*unit* = _PATTERN_
	Every process of these services, scopes or slices of the system's manager.
	A name with no such ending is a service. Name a user's own unit by its
	cgroup.

*cgroup* = _PATTERN_
	Every process in or below these cgroups, as _/proc/PID/cgroup_ spells them.
	Where the _perf\_event_ controller is not in their tree, as with cgroup v1,
	this and *unit* can miss the first 1.5 seconds of each process, and the log
	says so.

*executable* = _PATTERN_
	Every process that runs one of these programs, whoever started it. With a
	*/* it is the whole path, in which *\** also matches */*; in a container that
	is the container's path. With no */* it is the file's name. Links before the
	first wildcard are followed, as is a link of that name in the daemon's *PATH*,
	so _/opt/shop/current/bin/\*_ and _python3_ both work. A script counts as its
	interpreter. A program whose processes all live for less than two
	seconds may be missed; a unit or cgroup catches those too.

# SAMPLING

*overhead* = _PERCENT_*%*
	The share of each target's CPU time that sampling may take, from 0.05% to
	20%. The default is 1%. The daemon uses less where its own CPU time would
	pass two fifths of this, and *pathprof-status*(1) then says so.

*source* = *auto*|*lbr*|*lookahead*|*stop*
	See *pathprofd*(8). The default is *auto*.

*event* = *auto*|_NAME_
	What triggers a sample, as *--event* in *pathprof-record*(1). A name needs
	*source* = *lbr* or *lookahead*. The default is *auto*: taken branches for
	*lbr*, and the timer for *lookahead*. On a counter, such as
	*taken-branches*, *lookahead* makes the kernel lower
	_kernel.perf_event_max_sample_rate_ for the whole host.

# STORAGE

The unit can write only below _/var/lib/pathprof_ and _/run/pathprof_. For any
other path, add *ReadWritePaths=* to it.

*database* = _PATH_
	The default is _/var/lib/pathprof/pathprof.db_.

*flush* = _TIME_
	The time between commits, from 50ms to 5min. The default is 10s.

*window* = _TIME_
	The finest step in which queries can select by time, from 1s to 1d. Windows
	follow the clock in UTC, and old ones are rolled up. The default is 1h.

*max-age* = _TIME_|*none*
	Older windows and JSON profiles are removed, and each is logged. Ages go by the
	host's uptime and not by the date, so a wrong clock removes nothing. The
	default is 30d.

*max-size* = _SIZE_|*none*
	The oldest windows are removed to keep the database and its log within this
	size, which is at least 4M. One large transaction can pass it for a moment.
	The default is 1G.

# OUTPUT

*profile-folder* = _PATH_|*none*
	Where to keep _NAME.BUILD.json_ for each module, and _NAME.json_, a link to
	its busiest recent build. _targets/TARGET.json_ holds all the modules of a
	target, with their earlier builds.
	The default is none, but the installed file sets
	_/var/lib/pathprof/profiles_.

*profile-interval* = _TIME_
	How often to rewrite the profiles of modules that have new samples. The
	default is 1h. The first are written a minute after the start.

*profile-span* = _TIME_
	How far back a profile reaches. The default is 7d.

*metrics-file* = _PATH_|*none*
	A Prometheus text file, which is replaced at each flush and which anyone may
	read. The default is none, but the installed file sets
	_/run/pathprof/pathprof.prom_.

# EXAMPLE

```
unit = nginx
unit = worker@*.service
cgroup = /system.slice/docker-*.scope
executable = /opt/shop/bin/*

overhead = 0.5%
max-size = 500M
profile-folder = /var/lib/pathprof/profiles
```

# SEE ALSO

*pathprofd*(8), *pathprof*(1)
