pathprof-time(7)

# NAME

pathprof-time - choosing recordings by time

# DESCRIPTION

Every query, and *export* and *merge*, takes *--since* _TIME_ and *--until*
_TIME_. They select the recordings that reach into the span from the first up to,
but not including, the second. Each window of the daemon is a recording, and so
is a roll-up.

A recording cannot be split. One that lies only partly within the span counts in
full; a query then says so on standard error, with the span that it really
covers. If none is selected, the query fails and names the span of the database.

With *--since*, a recording that ends more than ten minutes from now was dated by
a wrong clock. It is left out, with a message, unless either time is in the future.

# FORMS

*90s*, *15m*, *2h*, *1.5d*, *3w*, *"2 hours ago"*
	So long ago.

*now*, *today*, *yesterday*
	The last two are the midnights at which those days began.

*14:30*, *14:30:05*, *"yesterday 14:30"*
	A time of today, or of yesterday.

*2027-03-01*, *"2027-03-01 14:30"*, *2027-03-01T14:30:05.25*
	A date, which alone means the midnight at which it begins. So
	*--until 2027-03-01* leaves that day out.

*2027-03-01T14:30Z*, *"2027-03-01 UTC"*, *2027-03-01T14:30+02:00*
	The same in a stated zone. All other forms are in local time, which *TZ*
	sets.

*@1803911400*
	Seconds since the Unix epoch.

# EXAMPLES

	pathprof paths --since 2h

	pathprof status --since yesterday --until today

# SEE ALSO

*pathprof*(1), *pathprof-diff*(1), *pathprof-prune*(1)
