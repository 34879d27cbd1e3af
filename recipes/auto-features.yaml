# For the features of a frozen backbone, whose single columns tell a tree too little.
solve: linear+kernel
standardise: false # Their relative scales are part of what the backbone has learnt.
