# What the install scripts share.

# Goes to target/$1, or ends the script if this very script has filled that folder.
enter() {
    recipe=$(cksum <"$0")
    mkdir -p "$(dirname "$0")/../target/$1"
    cd "$(dirname "$0")/../target/$1"
    if [ "$(cat complete 2>/dev/null)" = "$recipe" ]; then exit; fi
}

finish() {
    echo "$recipe" >complete
}

# conda FOLDER PACKAGE...
conda() {
    folder=$1
    shift
    [ -d "$folder" ] || micromamba create --quiet --yes --prefix "$PWD/$folder" --channel conda-forge "$@"
}

# Unpacks Debian packages into the folder debian.
debian() {
    update_lists
    unpack debian "$@"
}

# debian_unstable FOLDER PACKAGE...: the same from unstable and experimental, on the system's mirror.
debian_unstable() {
    update_lists
    mirror=$($apt indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    printf 'deb %s %s main\n' "$mirror" unstable "$mirror" experimental >apt/sources.list
    update_lists -o "Dir::Etc::SourceList=$PWD/apt/sources.list" -o Dir::Etc::SourceParts=-
    unpack "$@"
}

# Fetches apt's lists into a folder of our own, and sets $apt to the command that uses them.
update_lists() {
    mkdir -p apt/lists/partial apt/cache
    apt="apt-get -qq -o Dir::State::Lists=$PWD/apt/lists -o Dir::Cache=$PWD/apt/cache -o APT::Sandbox::User=$(id -un) $*"
    $apt update
}

unpack() {
    folder=$1
    shift
    $apt download "$@"
    for package in ./*.deb; do dpkg-deb --extract "$package" "$folder"; done
    rm -r ./*.deb apt
}

# wheels FOLDER PACKAGE...
wheels() {
    python3 -m pip install --quiet --disable-pip-version-check --upgrade --target "$@"
}
