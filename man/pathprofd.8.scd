pathprofd(8)

# NAME

pathprofd - profile services for as long as they run

# SYNOPSIS

*pathprofd* [*--config* _FILE_] [*--db* _FILE_] [*--pid* _N_] [*--flush* _SECONDS_]

*pathprofd --check-config* [_FILE_]

# DESCRIPTION

Samples the units, cgroups and programs that *pathprof.conf*(5) names, and adds
what it finds to a database, which the queries of *pathprof*(1) read at any
time. With no target named, it profiles nothing and says so.

It stays in the foreground and logs to standard error. Under systemd it reports
readiness and answers the watchdog:

	systemd-sysusers && systemctl enable --now pathprofd

It looks for targets once a second, so they may start later, restart or be
upgraded. Each flush is one transaction. While the disk is full or the database
is locked, flushes wait in memory. *pathprof-status*(1) shows its health.

# OPTIONS

Options override the configuration.

*--config* _FILE_
	The configuration. The usual file is read if it exists, except with *--pid*.

*--check-config*
	Print each mistake with its line, or else every setting, and exit.

*--db* _FILE_
	The database. Only one daemon may use it at a time.

*-p*, *--pid* _N_
	Profile only this process and its descendants, and exit when it ends.

*--flush* _SECONDS_
	The time between commits; 10 by default.

*--overhead* _PERCENT_
	The CPU time to take from each target; 1 by default.

*--source* *auto*|*lbr*|*lookahead*|*stop*
	*auto* is the first of *lbr* and *lookahead* that works. *stop* needs no
	rights, but stops threads, so it is never chosen for you. It needs *--pid*.

*--event* _NAME_
	As *event* in *pathprof.conf*(5).

*--version*
	Print the version.

# SIGNALS

*SIGHUP*
	Read the configuration again. If it has a mistake, or its source or event
	does not work here, the old one stays.

*SIGTERM*, *SIGINT*
	Commit what has been sampled, and exit.

# RIGHTS

The unit runs as the user _pathprof_, with no network, a read-only file system,
a filter on system calls and three capabilities:

*CAP_SYS_ADMIN*
	To open perf events where _kernel.perf_event_paranoid_ is 3, as on Debian,
	to load BPF, and to open mapped files through _/proc_.

*CAP_SYS_PTRACE*, *CAP_DAC_READ_SEARCH*
	To see which files other users' processes have mapped, and to read them.
	Also to compare text that was moved to huge pages with its file.

Where _kernel.perf_event_paranoid_ is 2 or less, *systemctl edit pathprofd* can
replace the first with narrower ones:

```
[Service]
AmbientCapabilities=
CapabilityBoundingSet=
AmbientCapabilities=CAP_PERFMON CAP_BPF CAP_CHECKPOINT_RESTORE
AmbientCapabilities=CAP_SYS_PTRACE CAP_DAC_READ_SEARCH
CapabilityBoundingSet=CAP_PERFMON CAP_BPF CAP_CHECKPOINT_RESTORE
CapabilityBoundingSet=CAP_SYS_PTRACE CAP_DAC_READ_SEARCH
```

Branches can reveal secrets, so only root and the group _pathprof_ can read the
database and the profiles.

# FILES

_/etc/pathprof/pathprof.conf_
	The configuration.

_/var/lib/pathprof/pathprof.db_
	The database. Beside it, _pathprof.db-daemon_ holds the lock and the health.

_/var/lib/pathprof/profiles/_
	A JSON profile of each module, and in _targets/_ one of each target.

_/run/pathprof/pathprof.prom_
	The health, in Prometheus's text format.

# EXIT STATUS

0 after a signal or the end of *--pid*; 1 if it cannot start, if the
configuration has a mistake, or if samples were still unstored at the end; 2 on
wrong use.

# EXAMPLES

Profile one process, with no configuration:

	pathprofd --db app.db --pid 1234

# SEE ALSO

*pathprof.conf*(5), *pathprof*(1), *pathprof-status*(1), *pathprof-cc*(1)
