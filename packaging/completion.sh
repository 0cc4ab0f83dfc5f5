# shellcheck shell=bash
# Bash completion for cohort. The build appends the tables: each command's flags, the word from which
# it takes keys, the keys, their sections and their choices. Where they offer nothing, bash offers files.
declare -gA _cohort_flags _cohort_keys_from _cohort_values
declare -g _cohort_keys _cohort_sections

_cohort() {
    local line=${COMP_LINE:0:COMP_POINT} command=${COMP_WORDS[1]:-none} choices='' before=''
    local word=${line##*[[:space:]]}
    if ((COMP_CWORD == 1)); then
        choices="${!_cohort_flags[*]} help --help --version"
    elif [[ $command == help ]]; then
        ((COMP_CWORD != 2)) || choices="${!_cohort_flags[*]} keys"
        [[ $COMP_CWORD != 3 || ${COMP_WORDS[2]} != keys ]] || choices=$_cohort_sections
    elif [[ $word == ?*=* ]]; then
        choices=${_cohort_values[${word%%=*}]-}
        [[ $COMP_WORDBREAKS == *=* ]] || before=${word%%=*}=
        word=${word#*=}
    elif [[ $word == -* ]]; then
        choices=${_cohort_flags[$command]-}
    elif ((COMP_CWORD >= ${_cohort_keys_from[$command]-COMP_CWORD + 1})); then
        choices=$_cohort_keys
    fi
    mapfile -t COMPREPLY < <(compgen -P "$before" -W "$choices" -- "$word")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
    return 0
}

complete -o default -F _cohort cohort cohort-f64
