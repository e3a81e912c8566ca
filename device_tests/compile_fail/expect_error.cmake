# Compiles with COMPILE, which must fail with a short report whose one error contains WORDS. nvcc prints a
# question mark for some characters, such as a backtick.
execute_process(COMMAND ${COMPILE} RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
string(REPLACE ";" "," output "${output}") # a semicolon would split the list of errors
string(REGEX MATCHALL "error:[^\n]*" errors "${output}")
string(REGEX MATCHALL "\n" lines "${output}")
list(LENGTH errors error_count)
list(LENGTH lines line_count)
string(FIND "${errors}" "${WORDS}" found)
if(NOT failed OR found EQUAL -1 OR NOT error_count EQUAL 1 OR line_count GREATER 30 OR errors MATCHES "[?]")
  message(FATAL_ERROR "Expected one short error with '${WORDS}', and got:\n${output}")
endif()
