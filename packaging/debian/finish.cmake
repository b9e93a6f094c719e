# Run by CPack on the staged files: Debian wants these compressed, and modes that owe nothing to the
# builder's umask.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
file(GLOB compressed ${share}/man/man1/*.1 ${share}/doc/spillway/changelog)
execute_process(COMMAND gzip -9n ${compressed} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY}
  COMMAND_ERROR_IS_FATAL ANY)
