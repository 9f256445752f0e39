lib_LTLIBRARIES = libtext.la
libtext_la_SOURCES = text.c
bin_PROGRAMS = app
app_SOURCES = app.c
app_LDADD = libtext.la
