# A project of its own, which builds the examples against an installed fewfit.
cmake_minimum_required(VERSION 3.20)
project(fewfit-examples C)

find_package(fewfit 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_executable(train_arrays train_arrays.c)
target_link_libraries(train_arrays PRIVATE fewfit::fewfit m)

# Prediction from arrays needs no readers of files, so the static core is enough.
add_executable(predict_threads predict_threads.c)
target_link_libraries(predict_threads PRIVATE fewfit::core Threads::Threads)
