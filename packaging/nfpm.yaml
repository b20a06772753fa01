name: chrefresh
arch: ${ARCH}
version: ${VERSION}
section: database
maintainer: The chrefresh project
homepage: https://github.com/chrefresh/chrefresh
description: A ClickHouse proxy with its own scheduler for refreshable materialized views
contents:
  - src: dist/chrefresh_linux_${ARCH}/chrefresh
    dst: /usr/bin/chrefresh
    expand: true
  - src: packaging/chrefresh.service
    dst: /usr/lib/systemd/system/chrefresh.service
  - src: packaging/chrefresh.env
    dst: /etc/chrefresh/chrefresh.env
    type: config|noreplace
    file_info: {mode: 0600}
  - src: dist/completion.bash
    dst: /usr/share/bash-completion/completions/chrefresh
  - src: README.md
    dst: /usr/share/doc/chrefresh/README.md
  - src: docs
    dst: /usr/share/doc/chrefresh/docs
    type: tree
