//! Random tables through real PostgreSQL and MariaDB servers.
