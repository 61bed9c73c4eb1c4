/* Stands in for the server in a build that lacks its libraries. */
#include "serve/serve.h"

outcome serve(job *j)
{
    (void)j;
    complain("this build has no server. Install libmicrohttpd and Jansson (on Debian, libmicrohttpd-dev and "
             "libjansson-dev), and build it again");
    return OUTCOME_FAILED;
}
