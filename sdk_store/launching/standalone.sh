# Sourced, with $private as the bundle's .hmap folder. If the bundle carries a Python, this becomes
# it, with the arguments "$@".
carried=
for folder in "$private"/python-*-*; do
    [ -d "$folder" ] || return 0
    [ -z "$carried" ] || { carried=several; break; }
    carried=${folder##*/python-}
done
if [ "$carried" = several ]; then
    case $(PATH=$PATH:/usr/bin:/bin uname -sm) in
        "Linux x86_64") carried=linux-amd64 ;;
        "Linux aarch64") carried=linux-arm64 ;;
        "Darwin x86_64") carried=darwin-amd64 ;;
        "Darwin arm64") carried=darwin-arm64 ;;
        *) carried=unknown ;;
    esac
fi
case $carried in
    linux-amd64) loader=/lib64/ld-linux-x86-64.so.2 ;;
    linux-arm64) loader=/lib/ld-linux-aarch64.so.1 ;;
    *) loader=/usr/lib/dyld ;;
esac
program=$private/python-$carried/bin/python3
if ! [ -f "$program" ] || ! [ -e "$loader" ]; then
    echo "The Python in this plugin is for another system, processor or C library." \
        "Use the bundle for this machine, which must be macOS or Linux with glibc." >&2
    exit 1
fi
# An unpacker may keep no execute bit but that of plugin.bin. Linux's loader needs none.
if ! [ -x "$program" ]; then
    case $carried in
        linux-*) exec "$loader" "$program" "$@" ;;
        *) /bin/chmod +x "$program" ;;
    esac
fi
exec "$program" "$@"
