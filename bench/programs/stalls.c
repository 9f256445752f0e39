/*
 * Kernels that wait for memory or mispredict, each of which can also be given an input on which it
 * does not. Usage: stalls KERNEL BITS MILLIONS SEED, for 2^BITS elements and so many operations.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEYS = 1 << 20,
    DEGREE = 16,
};

static uint64_t state;

static uint32_t next_random(void)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

static uint32_t *random_numbers(size_t count, uint32_t mask)
{
    uint32_t *numbers = calloc(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = next_random() & mask;
    return numbers;
}

static size_t hash(uint32_t key)
{
    return key * 0x9e3779b97f4a7c15U >> 32;
}

typedef struct {
    uint32_t key, value;
} Slot;

typedef struct {
    Slot *slots;
    size_t mask;
} Table;

static Slot *find_slot(const Table *table, uint32_t key)
{
    size_t at = hash(key) & table->mask;
    while (table->slots[at].key != 0 && table->slots[at].key != key)
        at = (at + 1) & table->mask;
    return &table->slots[at];
}

/* Open addressing, half full. About half of the keys are found. */
static uint64_t probe(size_t size, size_t operations)
{
    Table table = {calloc(size, sizeof(Slot)), size - 1};
    uint32_t *present = random_numbers(size / 2, UINT32_MAX), *keys = random_numbers(KEYS, ~0U);
    for (size_t i = 0; i < size / 2; i++)
        *find_slot(&table, present[i]) = (Slot){present[i], (uint32_t)i};
    uint64_t sum = 0;
    for (size_t done = 0; done < operations; done += KEYS) {
        for (size_t i = 0; i < KEYS; i++)
            keys[i] = i % 64 ? next_random() : present[next_random() & (size / 2 - 1)];
        for (size_t i = 0; i < KEYS; i++)
            sum += find_slot(&table, keys[i])->value;
    }
    free(present), free(keys), free(table.slots);
    return sum;
}

typedef struct Node {
    struct Node *next;
    uint32_t key;
} Node;

/* Buckets with chains, so that a probe waits twice. */
static uint64_t chains(size_t size, size_t operations)
{
    Node **buckets = calloc(size, sizeof(Node *)), *nodes = calloc(size, sizeof(Node));
    for (size_t i = 0; i < size; i++) {
        uint32_t key = next_random() % (2 * size);
        nodes[i] = (Node){buckets[hash(key) & (size - 1)], key};
        buckets[hash(key) & (size - 1)] = &nodes[i];
    }
    uint32_t *keys = random_numbers(KEYS, (uint32_t)(2 * size - 1));
    uint64_t found = 0;
    for (size_t done = 0; done < operations; done += KEYS)
        for (size_t i = 0; i < KEYS; i++) {
            const Node *node = buckets[hash(keys[i]) & (size - 1)];
            while (node && node->key != keys[i])
                node = node->next;
            found += node != NULL;
        }
    free(buckets), free(nodes), free(keys);
    return found;
}

static uint64_t pagerank(size_t size, size_t operations)
{
    uint32_t *sources = random_numbers(size * DEGREE, (uint32_t)size - 1);
    size_t *starts = malloc((size + 1) * sizeof *starts);
    float *ranks = calloc(size, sizeof *ranks);
    for (size_t i = 0; i <= size; i++)
        starts[i] = i * DEGREE;
    for (size_t done = 0; done < operations; done += size * DEGREE)
        for (size_t i = 0; i < size; i++) {
            float sum = 0;
            for (size_t edge = starts[i]; edge < starts[i + 1]; edge++)
                sum += ranks[sources[edge]];
            ranks[i] = 0.15F + 0.85F * sum / DEGREE;
        }
    uint64_t result = (uint64_t)(ranks[0] * 1e6F);
    free(sources), free(starts), free(ranks);
    return result;
}

static void merge_sort(uint32_t *keys, uint32_t *spare, size_t count)
{
    if (count < 2)
        return;
    size_t half = count / 2, left = 0, right = half, out = 0;
    merge_sort(keys, spare, half);
    merge_sort(keys + half, spare, count - half);
    while (left < half && right < count) {
        if (keys[left] <= keys[right])
            spare[out++] = keys[left++];
        else
            spare[out++] = keys[right++];
    }
    while (left < half)
        spare[out++] = keys[left++];
    memcpy(keys, spare, out * sizeof *keys);
}

static void quick_sort(uint32_t *keys, size_t count)
{
    while (count > 1) {
        uint32_t pivot = keys[count - 1];
        size_t below = 0;
        for (size_t i = 0; i + 1 < count; i++) {
            if (keys[i] < pivot) {
                uint32_t other = keys[below];
                keys[below++] = keys[i];
                keys[i] = other;
            }
        }
        keys[count - 1] = keys[below];
        keys[below] = pivot;
        quick_sort(keys, below);
        keys += below + 1;
        count -= below + 1;
    }
}

static uint64_t sort(size_t size, size_t operations, int is_quick)
{
    uint32_t *spare = malloc(size * sizeof *spare);
    uint64_t sum = 0;
    for (size_t done = 0; done < operations; done += size) {
        uint32_t *keys = random_numbers(size, UINT32_MAX);
        if (is_quick)
            quick_sort(keys, size);
        else
            merge_sort(keys, spare, size);
        sum += keys[size / 3];
        free(keys);
    }
    free(spare);
    return sum;
}

static size_t lower_bound(const uint32_t *sorted, size_t count, uint32_t key)
{
    size_t first = 0;
    while (count > 0) {
        size_t half = count / 2;
        if (sorted[first + half] < key) {
            first += half + 1;
            count -= half + 1;
        } else {
            count = half;
        }
    }
    return first;
}

static uint64_t search(size_t size, size_t operations, int is_ordered)
{
    uint32_t *sorted = malloc(size * sizeof *sorted);
    for (size_t i = 0; i < size; i++)
        sorted[i] = (uint32_t)(3 * i);
    uint64_t sum = 0;
    for (size_t i = 0; i < operations; i++)
        sum += lower_bound(sorted, size, (is_ordered ? i / 4 : next_random()) & (2 * size - 1));
    free(sorted);
    return sum;
}

/* Moves the gap at `top` down to a leaf, and the key up from there, as C++'s heaps do. */
static void replace(uint32_t *heap, size_t count, size_t top, uint32_t key)
{
    size_t gap = top;
    while (2 * gap + 2 < count) {
        size_t child = 2 * gap + 2;
        if (heap[child - 1] < heap[child])
            child--;
        heap[gap] = heap[child];
        gap = child;
    }
    for (; gap > top && key < heap[(gap - 1) / 2]; gap = (gap - 1) / 2)
        heap[gap] = heap[(gap - 1) / 2];
    heap[gap] = key;
}

static uint64_t heap_pops(size_t size, size_t operations)
{
    uint64_t sum = 0;
    for (size_t done = 0; done < operations;) {
        uint32_t *heap = random_numbers(size, UINT32_MAX);
        for (size_t i = size / 2; i-- > 0;)
            replace(heap, size, i, heap[i]);
        for (size_t left = size; left > 0 && done < operations; left--, done++) {
            sum += heap[0];
            replace(heap, left - 1, 0, heap[left - 1]);
        }
        free(heap);
    }
    return sum;
}

static uint64_t run(const char *kernel, size_t size, size_t operations)
{
    if (strcmp(kernel, "probe") == 0)
        return probe(size, operations);
    if (strcmp(kernel, "chains") == 0)
        return chains(size, operations);
    if (strcmp(kernel, "pagerank") == 0)
        return pagerank(size, operations);
    if (strcmp(kernel, "heap") == 0)
        return heap_pops(size, operations);
    if (strstr(kernel, "sort"))
        return sort(size, operations, strcmp(kernel, "quicksort") == 0);
    return search(size, operations, strcmp(kernel, "ordered") == 0);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    state = strtoull(argv[4], NULL, 10);
    size_t size = (size_t)1 << strtoul(argv[2], NULL, 10);
    if (size < 2)
        return 2;
    printf("%llu\n", (unsigned long long)run(argv[1], size, strtoul(argv[3], NULL, 10) * 1000000));
    return 0;
}
