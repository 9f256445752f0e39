# make install       copies everything to PREFIX, below DESTDIR; it keeps an existing configuration
# make uninstall     removes it again, but not the configuration or the daemon's database
# make deb           builds the Debian package in build/deb
# make test-install  tries both ways of installing, each in a fresh root of each Debian; it needs root
#     SUITES=trixie INSTALL_JOBS=tests   picks releases, and jobs of tests/install/guest

PREFIX ?= /usr/local
UNIT_FOLDER ?= $(PREFIX)/lib/systemd/system
ZSH_FOLDER ?= $(PREFIX)/share/zsh/site-functions
SUITES ?= bookworm trixie
INSTALL_JOBS ?= source package
DEST = $(DESTDIR)$(PREFIX)
CONFIG_FILE = $(DESTDIR)/etc/pathprof/pathprof.conf
MAN_SECTIONS := $(sort $(subst .,,$(suffix $(MAN_PAGES))))
INSTALL_DATA := install -D -m 644

.PHONY: install uninstall deb test-install

# The programs look for the plugins and the run-time library in ../lib/pathprof.
install: all
	install -D -t '$(DEST)/bin' $(BUILD)/pathprof $(BUILD)/pathprofd
	$(RM) -r $(addprefix '$(DEST)/lib/pathprof'/,pathprof.so plugin-source plugins)
	find $(BUILD)/lib/pathprof -type f \( ! -path '*/lib/pathprof/plugins/*' -o -name pathprof.so \) \
		-printf '%P\n' | xargs -I{} $(INSTALL_DATA) $(BUILD)/lib/pathprof/{} '$(DEST)/lib/pathprof/{}'
	find '$(DEST)/lib/pathprof' -name pathprof.so -printf '%h\n' | \
		xargs -d '\n' -I{} ln -s ../../libpathprof-plugin.so {}
	$(foreach s,$(MAN_SECTIONS),\
		$(INSTALL_DATA) -t '$(DEST)/share/man/man$(s)' $(filter %.$(s),$(MAN_PAGES)) &&) true
	$(INSTALL_DATA) -t '$(DEST)/share/pathprof/schemas' schemas/*.json
	$(INSTALL_DATA) -t '$(DEST)/share/doc/pathprof' README.md CHANGELOG.md LICENSE COPYING
	$(INSTALL_DATA) -t '$(DEST)/share/doc/pathprof/docs' $(wildcard docs/*.*)
	$(INSTALL_DATA) completions/pathprof.bash '$(DEST)/share/bash-completion/completions/pathprof'
	ln -sf pathprof '$(DEST)/share/bash-completion/completions/pathprofd'
	$(INSTALL_DATA) completions/pathprof.zsh '$(DESTDIR)$(ZSH_FOLDER)/_pathprof'
	$(INSTALL_DATA) daemon/system/sysusers.conf '$(DEST)/lib/sysusers.d/pathprof.conf'
	sed 's|@BINDIR@|$(PREFIX)/bin|' daemon/system/pathprofd.service.in | \
		$(INSTALL_DATA) /dev/stdin '$(DESTDIR)$(UNIT_FOLDER)/pathprofd.service'
	@# Someone who installs in a home folder wants no service.
	if [ ! -e '$(CONFIG_FILE)' ] && { [ -n '$(DESTDIR)' ] || [ -w /etc ]; }; then \
		$(INSTALL_DATA) daemon/system/pathprof.conf '$(CONFIG_FILE)'; fi

uninstall:
	$(RM) $(foreach f,bin/pathprof bin/pathprofd lib/sysusers.d/pathprof.conf \
		share/bash-completion/completions/pathprof share/bash-completion/completions/pathprofd \
		$(foreach p,$(notdir $(MAN_PAGES)),share/man/man$(subst .,,$(suffix $(p)))/$(p)),'$(DEST)/$(f)')
	$(RM) '$(DESTDIR)$(ZSH_FOLDER)/_pathprof' '$(DESTDIR)$(UNIT_FOLDER)/pathprofd.service'
	$(RM) -r '$(DEST)/lib/pathprof' '$(DEST)/share/pathprof' '$(DEST)/share/doc/pathprof'

# From a copy of the last commit, since dpkg-buildpackage writes in its tree and beside it.
deb:
	$(RM) -r $(BUILD)/deb
	mkdir -p $(BUILD)/deb
	git clone --quiet --depth 1 'file://$(CURDIR)' $(BUILD)/deb/pathprof
	cd $(BUILD)/deb/pathprof && env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage --no-sign
	$(RM) -r $(BUILD)/deb/pathprof

test-install:
	set -e; for suite in $(SUITES); do for job in $(INSTALL_JOBS); do \
		tests/install/run $$suite $(abspath $(BUILD)) $$job; done; done
