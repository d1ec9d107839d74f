# The bash kernel's start-up file. bridge.py describes the reports.
set +o history
unset HISTFILE MAILCHECK
shopt -u checkwinsize
exec {__redoubt_reports}>&"$REDOUBT_REPORTS_FD"-
unset REDOUBT_REPORTS_FD
__redoubt_cell=0

__redoubt_report() {
	builtin printf '{"cell": %d, "kind": "%s", "content": {%s}}\n' "$__redoubt_cell" "$1" "${2-}" \
		>&"$__redoubt_reports"
}

__redoubt_begin() {
	__redoubt_cell=$1
	__redoubt_report begun
}

__redoubt_end() {
	local status=$?

	if ((status)); then
		__redoubt_report error "\"ename\": \"ExitStatus\", \"evalue\": \"$status\", \"traceback\": []"
	fi
	__redoubt_report ended
	PS0='' PS1='' PS2=''
}

PROMPT_COMMAND='{ __redoubt_end; } 2>/dev/null'
