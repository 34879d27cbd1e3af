# For the features of a frozen backbone, whose single columns tell a tree too little.
solve: linear+kernel
