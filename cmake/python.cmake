# The Python package, as the component "python": its modules, a library of its own and the command.

# NumPy and PyTorch bring other BLAS libraries into the process. Calls to a shared OpenBLAS could
# end up in those, and change both their thread counts and our results.
string(REGEX REPLACE "\\.so$" ".a" static_blas ${FEWFIT_OPENBLAS})
find_library(FEWFIT_FORTRAN_RUNTIME libgfortran.so.5)
set(own_blas "")
if(EXISTS ${static_blas} AND FEWFIT_FORTRAN_RUNTIME)
  set(own_blas ${static_blas} ${FEWFIT_FORTRAN_RUNTIME})
endif()
few_add_shared_library(fewfit-python ${own_blas})
add_executable(python-command)
target_link_libraries(python-command PRIVATE command fewfit-python)
set_target_properties(fewfit-python python-command PROPERTIES EXCLUDE_FROM_ALL ON
                                                              INSTALL_RPATH "$ORIGIN")
set_target_properties(python-command PROPERTIES OUTPUT_NAME fewfit-command)

set(in_package DESTINATION fewfit COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS fewfit-python python-command ${in_package})
install(DIRECTORY python/fewfit/ ${in_package} PATTERN __pycache__ EXCLUDE)
# The bindings are made from the header, by the Python that pip names or else by $PYTHON.
install(CODE "set(python \"${Python_EXECUTABLE}\")
  if(NOT python)
    set(python \$ENV{PYTHON})
  endif()
  execute_process(COMMAND \${python} \"${PROJECT_SOURCE_DIR}/python/make_bindings.py\"
                  \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/fewfit/_bindings.py\"
                  COMMAND_ERROR_IS_FATAL ANY)" COMPONENT python EXCLUDE_FROM_ALL)
