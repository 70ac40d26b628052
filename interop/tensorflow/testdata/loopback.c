// TensorFlow's servers bind every interface and take no setting against it.
// Preloaded, this narrows such a bind to the node's own loopback address.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, __CONST_SOCKADDR_ARG given, socklen_t size) {
  union {
    struct sockaddr_storage any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
  } address = {};
  memcpy(&address, given.__sockaddr__, size < sizeof address ? size : sizeof address);

  struct in_addr node = {htonl(INADDR_LOOPBACK)};
  const char *host = getenv("NM_HOST");
  if (host != nullptr) {
    inet_pton(AF_INET, host, &node);
  }
  if (address.any.ss_family == AF_INET && address.v4.sin_addr.s_addr == INADDR_ANY) {
    address.v4.sin_addr = node;
  } else if (address.any.ss_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&address.v6.sin6_addr)) {
    address.v6.sin6_addr.s6_addr16[5] = 0xffff; // ::ffff:node
    address.v6.sin6_addr.s6_addr32[3] = node.s_addr;
  }
  return (int)syscall(SYS_bind, fd, &address, size);
}
