/* fill-fleet FOLDER COUNT: writes a fleet that nobody signed, whose bundles hold only enough for a
 * leaf. `joulebox fleet prove` reads it as it would a real one. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "core/commitment.h"
#include "core/fleet.h"

int main(int argc, char **argv)
{
    uint64_t count = 0;
    if (argc != 3 || !jb_decimal(jb_str(argv[2]), &count) || !count || chdir(argv[1]) < 0 ||
        !freopen("items.jsonl", "w", stdout))
        return 2;
    jb_fleet_tree tree = { 0 };
    for (uint64_t i = 0; i < count; i++) {
        char item[24];
        snprintf(item, sizeof item, "%" PRIu64, i);
        printf("{\"bundle\":{\"attestation\":{\"core\":%s}},\"item\":\"%s\"}\n", item, item);
        jb_fleet_tree_add(&tree, jb_fleet_leaf(jb_str(item), jb_id_of(jb_str(item))));
    }
    if (fflush(stdout) != 0 || !freopen("fleet.json", "w", stdout))
        return 1;
    printf("{\"core\":{\"count\":%" PRIu64 ",\"profile\":\"" JB_FLEET_PROFILE
           "\",\"root\":\"%s\"}}\n",
           count, jb_id_format(jb_fleet_tree_root(&tree)).text);
    return fflush(stdout) != 0;
}
