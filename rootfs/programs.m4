# The distribution's programs that go inside sandboxes.

# SANDBAR_STATIC_PROGRAM(VARIABLE, PROGRAM, PACKAGE)
AC_DEFUN([SANDBAR_STATIC_PROGRAM], [
    AC_ARG_VAR([$1], [a statically linked $2, for use inside sandboxes])
    AC_PATH_PROGS([$1], [$3 $2.static $2], [], [$PATH:/bin:/usr/bin:/sbin:/usr/sbin])
    AS_IF([test ! -f "$$1"],
        [AC_MSG_ERROR([$2 is missing; install the package $3 (scripts/install-deps does)])])
    AS_IF([headers=$(LC_ALL=C $READELF --program-headers "$$1")], [],
        [AC_MSG_ERROR([$$1 is not a program; install the package $3])])
    AS_CASE([$headers], [*INTERP*],
        [AC_MSG_ERROR([$$1 is not static; install the package $3 (scripts/install-deps does)])])
])

AC_CHECK_TOOL([READELF], [readelf])
AS_IF([test -z "$READELF"], [AC_MSG_ERROR([readelf is missing; install the package binutils])])
SANDBAR_STATIC_PROGRAM([STATIC_BUSYBOX], [busybox], [busybox-static])
SANDBAR_STATIC_PROGRAM([STATIC_BASH], [bash], [bash-static])

AC_ARG_VAR([UTF8_LOCALE], [the folder of glibc's compiled C.UTF-8 locale])
AC_MSG_CHECKING([for the C.UTF-8 locale])
for folder in "$UTF8_LOCALE" /usr/lib/locale/C.utf8 /usr/lib/locale/C.UTF-8; do
    UTF8_LOCALE=$folder
    test -f "$folder/LC_CTYPE" && break
done
AS_IF([test -f "$UTF8_LOCALE/LC_CTYPE"], [AC_MSG_RESULT([$UTF8_LOCALE])],
    [AC_MSG_ERROR([the C.UTF-8 locale is missing; install the package libc-bin])])
