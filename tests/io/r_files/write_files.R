# Writes the made-up networks in this directory. Run it here, with statnet's network package.
library(network)

build_network <- function(n, tails, heads, ...) {
  add.edges(network.initialize(n, ...), tails, heads)
}

team <- build_network(6, c(1, 2, 3, 4, 1, 2), c(2, 3, 4, 5, 5, 2), directed = FALSE, loops = TRUE)
network.vertex.names(team) <- c("Al", "Bo", "Cy", "Di", "Zoë", "Flo")
team %v% "age" <- c(31, 45.5, 28, 39, 52, 33)
team %v% "senior" <- c(FALSE, TRUE, FALSE, TRUE, TRUE, FALSE)
team %v% "floor" <- c(1L, 2L, NA, 1L, 2L, 2L)
team %v% "office" <- as.list(factor(c("west", "west", "east", "east", "west", "east"), c("west", "east")))
team %e% "weight" <- c(2, 1, 3, 1, 1, 1)
team %n% "distance" <- abs(outer(1:6, 1:6, "-"))
team %n% "kin" <- build_network(6, c(1, 3), c(2, 6), directed = FALSE)
delete.edges(team, 5)
saveRDS(team, "team.rds")
saveRDS(team, "team_ascii.rds", ascii = TRUE)
saveRDS(team, "team_version2.rds", version = 2, compress = "bzip2")

advice <- build_network(5, c(1, 2, 2, 3, 4, 5), c(2, 1, 3, 4, 5, 3))
advice %n% "rank" <- matrix(1:25, 5)
advice[1, 3] <- NA
advice[5, 1] <- NA
saveRDS(advice, "advice.rds", compress = "xz")

clubs <- build_network(5, c(1, 2, 2, 3), c(4, 4, 5, 5), directed = FALSE, bipartite = 3)
clubs %n% "fee" <- matrix(c(1, 2, 4, 8, 16, 32), 3)
clubs[1, 5] <- NA
years <- 2001:2003
save(advice, clubs, years, file = "workspace.RData")
base_namespace <- .BaseNamespaceEnv
save(clubs, years, base_namespace, file = "clubs.rda")

layers <- build_network(4, c(1, 1, 2), c(2, 2, 3), directed = FALSE, multiple = TRUE)
layers %e% "relation" <- c("work", "kin", "work")
network.vertex.names(layers) <- c("Al", "Al", "Bo", "Cy")
saveRDS(layers, "layers.rds")

waves <- list(spring = build_network(3, 1, 2), autumn = build_network(3, c(1, 2), c(2, 3)))
saveRDS(waves, "waves.rds")
saveRDS(data.frame(from = 1:2, to = 2:3), "table.rds")
