#include "runnel/compat/saved_model.h"

#include "runnel/cc_api/models/saved_model.h"

namespace tensorflow {

Status LoadSavedModel(const SessionOptions& options, const RunOptions& run,
                      const std::string& folder, const std::unordered_set<std::string>& tags,
                      SavedModelBundle* bundle) {
  TF_RETURN_IF_ERROR(compat_internal::CheckTarget(options));
  runnel::SavedModelBundle loaded;
  TF_RETURN_IF_ERROR(runnel::LoadSavedModel(compat_internal::Native(options),
                                            compat_internal::Native(run, options.config), folder,
                                            tags, &loaded));
  bundle->session = std::make_unique<Session>(std::move(loaded.session), options.config);
  bundle->meta_graph_def = std::move(loaded.meta_graph_def);
  return OkStatus();
}

Status LoadSavedModel(const SessionOptions& options, const RunOptions& run,
                      const std::string& folder, const std::unordered_set<std::string>& tags,
                      SavedModelBundleLite* bundle) {
  SavedModelBundle whole;
  TF_RETURN_IF_ERROR(LoadSavedModel(options, run, folder, tags, &whole));
  *bundle = SavedModelBundleLite(std::move(whole.session), whole.GetSignatures());
  return OkStatus();
}

}  // namespace tensorflow
