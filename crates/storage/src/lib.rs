//! Tables: listing, partitions, statistics, readers and writers.
