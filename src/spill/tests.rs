use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;
use crate::error::Result;
use crate::runtime::{Budget, Runtime};

type Groups = BTreeMap<Vec<u8>, [Vec<Vec<u8>>; 2]>;

fn random_bytes(random: &mut Rng) -> Vec<u8> {
    let length = if random.u32(..300) == 0 { random.usize(..200_000) } else { random.usize(..12) };
    (0..length).map(|_| random.u8(..3)).collect()
}

fn items(run: &Run) -> Vec<Vec<u8>> {
    let mut items = Vec::new();
    run.for_each(|item| {
        items.push(item.to_vec());
        Ok(())
    })
    .unwrap();
    items
}

struct Collector(Groups);

impl Visitor for Collector {
    type Output = Groups;

    fn visit(&mut self, key: &[u8], group: KeyGroup) -> Result<()> {
        let mut bodies = match group {
            KeyGroup::Unique(bodies) => bodies.map(|body| body.into_iter().map(<[u8]>::to_vec).collect()),
            KeyGroup::Several(runs) => {
                assert!(runs.iter().any(|run| run.len > 1));
                runs.each_ref().map(items)
            }
        };
        bodies.iter_mut().for_each(|side| side.sort());
        assert!(self.0.insert(key.to_vec(), bodies).is_none());
        Ok(())
    }

    fn finish(self) -> Result<Groups> {
        Ok(self.0)
    }
}

#[test]
fn a_join_shows_each_key_once_with_all_its_records() {
    for (seed, force_spill) in [(1, false), (2, true), (3, true)] {
        let (runtime, mut random, mut expected) =
            (Runtime::for_tests(force_spill), Rng::with_seed(seed), Groups::new());
        let sides = [0, 1].map(|side| {
            let fanout = Fanout::new(3, 2, &runtime.budget);
            // One finishes before the last starts, as a quick thread may.
            let mut writers = vec![fanout.partitioner(&runtime), fanout.partitioner(&runtime)];
            let mut shares = Vec::new();
            for record in 0..3000 {
                let (key, body) =
                    (if random.bool() { vec![7] } else { random_bytes(&mut random) }, random_bytes(&mut random));
                let writer = &mut writers[random.usize(..2)];
                writer.push(writer.index_of(xxhash_rust::xxh3::xxh3_64(&key)), &key, [&body]).unwrap();
                expected.entry(key).or_default()[side].push(body);
                if record % 1000 == 999 {
                    shares.extend(writers.drain(..record / 1000 % 2 + 1).map(|writer| writer.finish().unwrap()));
                    writers.resize_with(2, || fanout.partitioner(&runtime));
                }
            }
            gather(shares.into_iter().chain(writers.into_iter().map(|writer| writer.finish().unwrap())))
        });
        expected.values_mut().flatten().for_each(|bodies| bodies.sort());
        let found = join(sides, &runtime, || Ok(Collector(Groups::new()))).unwrap();
        assert_eq!(found.iter().map(Groups::len).sum::<usize>(), expected.len());
        assert!(found.into_iter().flatten().collect::<Groups>() == expected);
        assert_eq!(runtime.scratch.spilled_bytes() > 0, force_spill);
    }
}

#[test]
fn more_threads_do_not_mean_fewer_or_smaller_partitions() {
    for memory in [128 << 20, 512 << 20, 2 << 30] {
        let limits = |threads| {
            let budget = Budget::new(memory, threads, false);
            (Fanout::new(usize::MAX, 2, &budget).count(), budget.largest_partition)
        };
        for (two, many) in [3, 16, 64].map(|threads| (limits(2), limits(threads))) {
            assert!(many.0 + 1 >= two.0 && many.1 == two.1, "{two:?} {many:?}");
        }
    }
}

#[test]
fn the_sorter_sorts_in_memory_and_on_disk() {
    for force_spill in [false, true] {
        let (runtime, mut random) = (Runtime::for_tests(force_spill), Rng::with_seed(4));
        let (mut sorter, mut sorted) = (Sorter::new(&runtime), Run::default());
        for count in [3000, 0, 5] {
            let mut expected: Vec<_> = (0..count).map(|_| random_bytes(&mut random)).collect();
            expected.iter().for_each(|item| sorter.push(|out| out.extend_from_slice(item)).unwrap());
            sorter.finish(&mut sorted).unwrap();
            expected.sort();
            assert!(items(&sorted) == expected);
        }
    }
}
