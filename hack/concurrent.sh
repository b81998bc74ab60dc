#!/usr/bin/env bash
# Prints those of the given packages that `make test` runs under the race detector: each package of the product that
# starts a goroutine, or guards what it shares with a lock or an atomic value.
set -euo pipefail

concurrent='(^|[{;])[[:space:]]*go [[:alpha:]_(]|\.(Go|TryGo|AfterFunc)\(|"(sync|sync/atomic|golang\.org/x/sync/[a-z]+|.*/internal/parallel)"$'

go list -f '{{$p := .}}{{range .GoFiles}}{{$p.ImportPath}} {{$p.Dir}}/{{.}}{{"\n"}}{{end}}' "$@" | while read -r package file; do
	case $package/ in
	*/hack/* | */integration/* | */internal/testbed/*) ;;
	*) if grep -Eq "$concurrent" "$file"; then echo "$package"; fi ;;
	esac
done | uniq
