# The libraries behind src/io/arrays.
few_link(fewfit-full libarchive libisal)

option(FEWFIT_MATIO "Read MATLAB files, if libmatio is installed" ON)
if(FEWFIT_MATIO)
  pkg_check_modules(matio matio)
endif()
if(FEWFIT_MATIO AND matio_FOUND)
  # It is loaded when a .mat file is read, by the name that carries its major version.
  list(GET matio_LINK_LIBRARIES 0 matio_file)
  get_filename_component(matio_file ${matio_file} REALPATH)
  get_filename_component(matio_file ${matio_file} NAME)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" matio_file ${matio_file})
  set_source_files_properties(src/io/arrays/mat.c PROPERTIES
    COMPILE_DEFINITIONS "FEW_MATIO_LIBRARY=\"${matio_file}\""
    INCLUDE_DIRECTORIES "${matio_INCLUDE_DIRS}")
endif()
