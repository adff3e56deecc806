/* Built once for each way in which a library can fail to be a plugin. */
#include <string.h>

#include "softneuro/plugin.h"

#if defined(UNUSABLE_future)
const sn_plugin* softneuro_plugin(sn_message* reason) {
  static const sn_plugin table = {.size = sizeof(sn_plugin), .abi_version = SN_ABI_VERSION + 1, .version = "2.0"};
  (void)reason;
  return &table;
}
#elif defined(UNUSABLE_hollow)
const sn_plugin* softneuro_plugin(sn_message* reason) {
  static const sn_device device = {.size = sizeof(sn_device)};
  static const sn_plugin table = {
      .size = sizeof(sn_plugin), .abi_version = SN_ABI_VERSION, .version = "1.0", .device = &device};
  (void)reason;
  return &table;
}
#elif defined(UNUSABLE_driverless)
const sn_plugin* softneuro_plugin(sn_message* reason) {
  strcpy(reason->text, "no driver is installed");
  return NULL;
}
#else
int some_other_function(void) { return 0; }
#endif
