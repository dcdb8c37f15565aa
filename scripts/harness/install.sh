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
    mkdir -p apt/lists/partial apt/cache
    apt="apt-get -qq -o Dir::State::Lists=$PWD/apt/lists -o Dir::Cache=$PWD/apt/cache -o APT::Sandbox::User=$(id -un)"
    $apt update
    $apt download "$@"
    for package in ./*.deb; do dpkg-deb --extract "$package" debian; done
    rm -r ./*.deb apt
}

# wheels FOLDER PACKAGE...
wheels() {
    python3 -m pip install --quiet --disable-pip-version-check --upgrade --target "$@"
}
