# Totals the tests in CTest's log, where each Criterion program has listed its own in TAP.
# A program that lists none counts as one test. One that fails although no test of it did (a leak,
# a crash, a timeout) counts as one failure more.

function end_program() {
    if (part != "" && succeeded && !missing)
        passed += !listed
    else if (part != "")
        failed += !failures
    listed = failures = succeeded = missing = 0
}

/^[0-9]+\/[0-9]+ Testing: / { end_program(); part = "command" }
part == "command" && /^Command: ""/ { missing = 1 } # never built, yet logged as passed
/^Output:$/ { part = "output" }
/^<end of output>$/ { part = "verdict" }
part == "verdict" && /^Test (Passed\.|Pass Reason:)$/ { succeeded = 1 }
part != "output" { next }

/^ok - .*# SKIP/ {
    listed++
    skipped++
    sub(/.*# SKIP */, "")
    reasons[$0]++
    next
}
/^ok - / { listed++; passed++ }
/^not ok - / { listed++; failures++; failed++ }

END {
    end_program()
    for (reason in reasons)
        printf "Skipped (%d): %s\n", reasons[reason], reason
    printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
}
